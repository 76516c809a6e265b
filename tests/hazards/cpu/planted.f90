! Spends its time in a module procedure.
module solver
contains
  subroutine relax()
    real :: used
    integer, volatile :: sweeps
    integer :: i
    used = 0
    do while (used < 0.15)
      do i = 1, 200000
        sweeps = i
      end do
      call cpu_time(used)
    end do
  end subroutine
end module

program planted
  use solver
  call relax()
end program
