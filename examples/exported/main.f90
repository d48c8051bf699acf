program main
  use, intrinsic :: iso_c_binding, only: c_double
  use air_density_module
  implicit none
  real(c_double) :: point(2) = [5000.0_c_double, 288.15_c_double], density(1), gradient(2)

  call air_density_gradient(point, density, gradient)
  print '(a, f6.4, a, i0, a)', 'density ', air_density(point), ' kg/m^3, scale height ', &
    nint(-density(1) / gradient(1)), ' m'
end program
