subroutine old()
    use mpi
    integer :: x(1) = 0, error
    call MPI_Send(x, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error) ! old
end subroutine

program sites
    use mpi_f08
    integer :: x(1) = 0, i
    call MPI_Init()
    do i = 1, 2
        call old()
        call MPI_Send(x, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD) ! first
        call MPI_Send(x, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD) ! second
    end do
    call MPI_Finalize()
end program
