! Device buffers through the interface that BINDING names: 1 is mpif.h, 2 is `use mpi`, 3 is `use mpi_f08`.
module device
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: start_cuda, on_device, upload, download

    interface
        integer(c_int) function cuInit(flags) bind(c, name='cuInit')
            import
            integer(c_int), value :: flags
        end function
        integer(c_int) function cuDeviceGetCount(count) bind(c, name='cuDeviceGetCount')
            import
            integer(c_int) :: count
        end function
        integer(c_int) function cuDevicePrimaryCtxRetain(context, gpu) bind(c, name='cuDevicePrimaryCtxRetain')
            import
            type(c_ptr) :: context
            integer(c_int), value :: gpu
        end function
        integer(c_int) function cuCtxSetCurrent(context) bind(c, name='cuCtxSetCurrent')
            import
            type(c_ptr), value :: context
        end function
        integer(c_int) function cuCtxSynchronize() bind(c, name='cuCtxSynchronize')
            import
        end function
        integer(c_int) function cuMemAlloc(address, bytes) bind(c, name='cuMemAlloc_v2')
            import
            type(c_ptr) :: address
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function cuMemcpyHtoD(to, from, bytes) bind(c, name='cuMemcpyHtoD_v2')
            import
            integer(c_int) :: to(*), from(*)
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function cuMemcpyDtoH(to, from, bytes) bind(c, name='cuMemcpyDtoH_v2')
            import
            integer(c_int) :: to(*), from(*)
            integer(c_size_t), value :: bytes
        end function
    end interface
contains
    subroutine check(result)
        integer(c_int), intent(in) :: result

        if (result /= 0) error stop 'a CUDA call failed'
    end subroutine

    subroutine start_cuda(rank)
        integer, intent(in) :: rank
        integer(c_int) :: gpus
        type(c_ptr) :: context

        call check(cuInit(0))
        call check(cuDeviceGetCount(gpus))
        call check(cuDevicePrimaryCtxRetain(context, mod(rank, gpus)))
        call check(cuCtxSetCurrent(context))
    end subroutine

    ! The host must not touch the elements of this array.
    function on_device(count) result(array)
        integer, intent(in) :: count
        integer(c_int), pointer, contiguous :: array(:)
        type(c_ptr) :: address

        call check(cuMemAlloc(address, count*c_sizeof(0_c_int)))
        call c_f_pointer(address, array, [count])
    end function

    subroutine upload(array, values)
        integer(c_int), pointer, contiguous, intent(in) :: array(:)
        integer(c_int), intent(in) :: values(size(array))

        call check(cuMemcpyHtoD(array, values, size(array)*c_sizeof(0_c_int)))
        ! A copy from pageable memory may return before the data has arrived.
        call check(cuCtxSynchronize())
    end subroutine

    function download(array) result(values)
        integer(c_int), pointer, contiguous, intent(in) :: array(:)
        integer(c_int) :: values(size(array))

        call check(cuMemcpyDtoH(values, array, size(array)*c_sizeof(0_c_int)))
    end function
end module

program ring
    use device
#if BINDING == 3
    use mpi_f08
#elif BINDING == 2
    use mpi
#endif
    implicit none
#if BINDING == 1
    include 'mpif.h'
#endif
#if BINDING == 3
#define HANDLE(kind) type(kind)
#define STATUSES(name) type(MPI_Status) :: name(2)
#define FIRST(statuses) statuses(1)
#define SOURCE(statuses) statuses(1)%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define STATUSES(name) integer :: name(MPI_STATUS_SIZE, 2)
#define FIRST(statuses) statuses(:, 1)
#define SOURCE(statuses) statuses(MPI_SOURCE, 1)
#endif
    integer, parameter :: n = 1000, tag = 3, blank = -1
    integer, pointer, contiguous :: send(:), recv(:)
    integer :: rank, ranks, next, previous, error
    HANDLE(MPI_Request) :: requests(2)
    STATUSES(statuses)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    next = modulo(rank + 1, ranks)
    previous = modulo(rank - 1, ranks)
    call start_cuda(rank)
    send => on_device(n)
    recv => on_device(n)

    call blocking()
    call nonblocking()
    call persistent()
    call strided()
    call reduction()
    call MPI_Finalize(error)
    print '(a, i0, a)', 'rank ', rank, ' passed'
contains
    function numbers(owner, round)
        integer, intent(in) :: owner, round
        integer :: numbers(n), i

        numbers = [(100000*round + n*owner + i, i=1, n)]
    end function

    subroutine prepare(round)
        integer, intent(in) :: round

        call upload(send, numbers(rank, round))
        call upload(recv, spread(blank, 1, n))
    end subroutine

    subroutine check_message(round, name)
        integer, intent(in) :: round
        character(*), intent(in) :: name
        integer :: count

        call MPI_Get_count(FIRST(statuses), MPI_INTEGER, count, error)
        if (count /= n .or. SOURCE(statuses) /= previous) error stop 'the status of '//name
        if (any(download(recv) /= numbers(previous, round))) error stop 'the data of '//name
    end subroutine

    subroutine blocking()
        call prepare(1)
        call MPI_Sendrecv(send, n, MPI_INTEGER, next, tag, recv, n, MPI_INTEGER, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &
                          FIRST(statuses), error)
        call check_message(1, 'MPI_Sendrecv')
    end subroutine

    subroutine nonblocking()
        call prepare(2)
        call MPI_Irecv(recv, n, MPI_INTEGER, previous, tag, MPI_COMM_WORLD, requests(1), error)
        call MPI_Isend(send, n, MPI_INTEGER, next, tag, MPI_COMM_WORLD, requests(2), error)
        call MPI_Waitall(2, requests, statuses, error)
        if (requests(1) /= MPI_REQUEST_NULL .or. requests(2) /= MPI_REQUEST_NULL) error stop 'a request is left'
        call check_message(2, 'MPI_Irecv')
    end subroutine

    subroutine persistent()
        integer :: round

        call MPI_Recv_init(recv, n, MPI_INTEGER, previous, tag, MPI_COMM_WORLD, requests(1), error)
        call MPI_Send_init(send, n, MPI_INTEGER, next, tag, MPI_COMM_WORLD, requests(2), error)
        do round = 3, 4
            call prepare(round)
            call MPI_Startall(2, requests, error)
            call MPI_Wait(requests(1), FIRST(statuses), error)
            call check_message(round, 'MPI_Recv_init')
            call MPI_Wait(requests(2), MPI_STATUS_IGNORE, error)
        end do
        call MPI_Request_free(requests(1), error)
        call MPI_Request_free(requests(2), error)
    end subroutine

    subroutine strided()
        HANDLE(MPI_Datatype) :: odd
        integer :: expected(n)

        call prepare(5)
        call MPI_Type_vector(n/2, 1, 2, MPI_INTEGER, odd, error)
        call MPI_Type_commit(odd, error)
        call MPI_Irecv(recv, 1, odd, previous, tag, MPI_COMM_WORLD, requests(1), error)
        call MPI_Isend(send, 1, odd, next, tag, MPI_COMM_WORLD, requests(2), error)
        call MPI_Type_free(odd, error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
        expected = numbers(previous, 5)
        expected(2::2) = blank
        if (any(download(recv) /= expected)) error stop 'the data of a vector'
    end subroutine

    subroutine reduction()
        logical :: done

        call prepare(6)
        call MPI_Iallreduce(send, recv, n, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, requests(1), error)
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
        if (any(download(recv) /= numbers(ranks - 1, 6))) error stop 'MPI_Iallreduce'

        call MPI_Iallreduce(MPI_IN_PLACE, send, n, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD, requests(1), error)
        done = .false.
        do while (.not. done)
            call MPI_Test(requests(1), done, MPI_STATUS_IGNORE, error)
        end do
        if (any(download(send) /= numbers(0, 6))) error stop 'MPI_Iallreduce in place'
    end subroutine
end program
