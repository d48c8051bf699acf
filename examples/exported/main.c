#include <stdio.h>

#include "air_density.h"

int main(void) {
    double point[2] = {5000, 288.15}, density, gradient[2];
    air_density_gradient(point, &density, gradient);
    printf("density %.4f kg/m^3, scale height %.0f m\n", air_density(point), -density / gradient[0]);
    return 0;
}
