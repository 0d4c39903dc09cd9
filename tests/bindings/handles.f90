! Communicators pass to and from MPI in both kinds of handle.
program handles
    use mpi_f08
    use gpucoll
    implicit none
    type(MPI_Comm) :: backward, returned
    type(gpucoll_comm) :: new_style, old_style, part
    integer :: rank, ranks, total, stat, old_handle, relation
    character(200) :: message

    call gpucoll_comm_from_mpi(MPI_COMM_WORLD, new_style, stat=stat, errmsg=message)
    if (stat /= GPUCOLL_ERR_ARGUMENT .or. index(message, 'MPI is not running') == 0) error stop 'before MPI_Init'
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, backward)

    call gpucoll_comm_from_mpi(backward, new_style, device=GPUCOLL_DEVICE_NONE, backends='mpi  ', reproducible=.true., &
        timeout=100d0, name='backward')
    call gpucoll_comm_from_mpi(MPI_COMM_WORLD%MPI_VAL, old_style)
    if (gpucoll_rank(new_style) /= ranks - 1 - rank .or. gpucoll_rank(old_style) /= rank) error stop 'ranks'
    call gpucoll_comm_from_mpi(MPI_COMM_WORLD, part, backends='nonesuch', stat=stat, errmsg=message)
    if (stat /= GPUCOLL_ERR_ARGUMENT .or. index(message, 'nonesuch') == 0) error stop 'backends'
    call gpucoll_comm_from_mpi(MPI_COMM_NULL, part, stat=stat)
    if (stat /= GPUCOLL_ERR_ARGUMENT) error stop 'MPI_COMM_NULL'

    call gpucoll_comm_mpi(new_style, returned)
    call gpucoll_comm_mpi(new_style, old_handle)
    call MPI_Comm_compare(returned, backward, relation)
    if (relation /= MPI_CONGRUENT .or. old_handle /= returned%MPI_VAL) error stop 'gpucoll_comm_mpi'

    call gpucoll_comm_split(new_style, 0, rank, part)
    call gpucoll_allreduce(10 + rank, total, GPUCOLL_SUM, part)
    print '(a, i0, a, i0)', 'rank ', gpucoll_local_rank(part), ' has ', total
    call gpucoll_comm_destroy(part)
    call gpucoll_comm_destroy(old_style)
    call gpucoll_comm_destroy(new_style)
    call MPI_Finalize()
end program
