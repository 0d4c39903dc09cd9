! Each collective once, through the interface that BINDING names: 1 is mpif.h, 2 is `use mpi`, 3 is `use mpi_f08`.
program collectives
#if BINDING == 3
    use mpi_f08
#elif BINDING == 2
    use mpi
#endif
    implicit none
#if BINDING == 1
    include 'mpif.h'
#endif
    integer, parameter :: many = 1000
    integer :: rank, ranks, error, i
    integer(kind=MPI_ADDRESS_KIND) :: address(1)
    integer, allocatable :: everyone(:), ones(:), backwards(:), got(:)
    logical :: flags(2)
    integer, volatile :: mine(1), numbers(many)
    double precision :: x(3)
    complex :: z(1), z_sum(1)
#if BINDING == 3
    type(MPI_Datatype) :: absolute
#else
    integer :: absolute
#endif

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    allocate (everyone(ranks), got(ranks))
    ones = [(1, i=1, ranks)]
    backwards = [(ranks - i, i=1, ranks)]

    x = [1d0, dble(rank), -dble(rank)]
    error = -1
    call MPI_Allreduce(MPI_IN_PLACE, x, 3, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error)
    if (error /= MPI_SUCCESS .or. any(nint(x) /= [1, ranks - 1, 0])) error stop 'MPI_Allreduce in place'

    z = (1, -2)
    call MPI_Allreduce(z, z_sum, 1, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD, error)
    if (abs(z_sum(1) - ranks*z(1)) > 0) error stop 'MPI_Allreduce'

    flags = [.true., rank == 1]
    call MPI_Allreduce(MPI_IN_PLACE, flags, 2, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
    if (.not. flags(1) .or. flags(2)) error stop 'MPI_Allreduce of logicals'

    mine = 10*rank
    call MPI_Get_address(mine, address(1), error)
    call MPI_Type_create_hindexed_block(1, 1, address, MPI_INTEGER, absolute, error)
    call MPI_Type_commit(absolute, error)
    call MPI_Allgather(MPI_BOTTOM, 1, absolute, everyone, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
    if (any(everyone /= [(10*i, i=0, ranks - 1)])) error stop 'MPI_Allgather'

    call MPI_Reduce_scatter_block(everyone, mine, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (mine(1) /= 10*rank*ranks) error stop 'MPI_Reduce_scatter_block'

    call MPI_Reduce_scatter(everyone, mine, ones, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error)
    if (mine(1) /= 10*rank) error stop 'MPI_Reduce_scatter'

    call MPI_Allgatherv(mine, 1, MPI_INTEGER, got, ones, backwards, MPI_INTEGER, MPI_COMM_WORLD, error)
    if (any(got /= 10*backwards)) error stop 'MPI_Allgatherv'

    call MPI_Alltoall(everyone + rank, 1, MPI_INTEGER, got, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
    if (any(got /= 10*rank + everyone/10)) error stop 'MPI_Alltoall'

    got = everyone + rank
    call MPI_Alltoallv(MPI_IN_PLACE, ones, ones, MPI_DATATYPE_NULL, got, ones, backwards, MPI_INTEGER, MPI_COMM_WORLD, &
                       error)
    if (any(got /= 10*backwards(rank + 1) + backwards)) error stop 'MPI_Alltoallv'

    call MPI_Scan(ones, got, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (got(1) /= rank + 1) error stop 'MPI_Scan'

    call MPI_Exscan(ones, got, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (rank > 0 .and. got(1) /= rank) error stop 'MPI_Exscan'

    call MPI_Reduce(ones, got, 1, MPI_INTEGER, MPI_SUM, 1, MPI_COMM_WORLD, error)
    if (rank == 1 .and. got(1) /= ranks) error stop 'MPI_Reduce'

    call MPI_Gather(mine, 1, MPI_INTEGER, got, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
    if (rank == 1 .and. any(got /= everyone)) error stop 'MPI_Gather'

    call MPI_Gatherv(mine, 1, MPI_INTEGER, got, ones, backwards, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
    if (rank == 1 .and. any(got /= 10*backwards)) error stop 'MPI_Gatherv'

    call MPI_Scatter(got, 1, MPI_INTEGER, mine, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
    if (mine(1) /= 10*backwards(rank + 1)) error stop 'MPI_Scatter'

    call MPI_Scatterv(got, ones, backwards, MPI_INTEGER, mine, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
    if (mine(1) /= 10*rank) error stop 'MPI_Scatterv'

    numbers = rank
    call MPI_Bcast(numbers, many, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
    if (any(numbers /= 1)) error stop 'MPI_Bcast'

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
    call MPI_Bcast(numbers, many, MPI_INTEGER, ranks, MPI_COMM_WORLD, error)
    if (error == MPI_SUCCESS) error stop 'MPI_Bcast from no rank'

#if BINDING == 3
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Finalize()
#else
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Finalize(error)
#endif
end program
