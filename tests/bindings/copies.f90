! An argument that a compiler may pass as a copy gives the right result, or is refused where the call would outlive it.
program copies
    use, intrinsic :: iso_fortran_env, only: compiler_version
    use gpucoll
    implicit none
    logical, parameter :: GFORTRAN = index(compiler_version(), 'GCC') == 1
    type :: cell
        real(8) :: speed = 7, mass = 1
        complex(8) :: wave = 1
        logical :: flag = .true.
        character(3) :: name = 'abc'
    end type
    type(gpucoll_comm) :: comm
    type(gpucoll_request) :: request
    integer :: me, n, stat, i
    character(300) :: message

    call gpucoll_init(comm)
    me = gpucoll_rank(comm)
    n = gpucoll_size(comm)
    call test_plain_calls
    call test_counts
    call test_refusals
    call test_expressions
    call test_exact_sums
    call test_a_chain_of_requests
    call test_variables
    call test_variables_that_start_at_zero
    print '(a)', 'copies passed'
    call gpucoll_finalize()

contains

    subroutine check(what, ok)
        character(*), intent(in) :: what
        logical, intent(in) :: ok
        if (.not. ok) error stop 'wrong: ' // what
    end subroutine

    subroutine refused(what)
        character(*), intent(in) :: what
        call check(what // ' is not refused', stat == GPUCOLL_ERR_ARGUMENT .and. index(message, 'contiguous') > 0)
        message = ''
    end subroutine

    ! The call has the right result, or was refused and changed nothing. gfortran's copy serves a plain call.
    subroutine right_or_refused(what, copied, right, unchanged)
        character(*), intent(in) :: what
        logical, intent(in) :: copied, right, unchanged
        if (stat == GPUCOLL_OK .or. (copied .and. GFORTRAN)) then
            call check(what, stat == GPUCOLL_OK .and. right)
        else
            call check(what, stat == GPUCOLL_ERR_ARGUMENT .and. unchanged)
        end if
    end subroutine

    subroutine test_plain_calls
        type(cell), target :: cells(5, 3)
        type(cell), allocatable :: grown(:)
        class(cell), allocatable :: any_kind(:)
        real(8), pointer :: row(:)
        call gpucoll_allreduce(cells%wave, cells%wave, GPUCOLL_SUM, comm, stat=stat)
        call right_or_refused('a component', .true., all(cells%wave == n), all(cells%wave == 1))
        allocate (grown(5), any_kind(5))
        call gpucoll_allreduce(grown%mass, grown%mass, GPUCOLL_SUM, comm, stat=stat)
        call right_or_refused('an allocatable', .true., all(grown%mass == n), all(grown%mass == 1))
        call gpucoll_allreduce(any_kind(2:)%mass, any_kind(2:)%mass, GPUCOLL_SUM, comm, stat=stat)
        call right_or_refused('a class', .true., any_kind(5)%mass == n, any_kind(5)%mass == 1)
        call sum_masses(cells(:, 1))
        call right_or_refused('a dummy', .true., all(cells(:, 1)%mass == n), all(cells%mass == 1))
        row => cells(:, 2)%mass
        call sum_through_pointer(row)
        call right_or_refused('a pointer', .false., all(cells(:, 2)%mass == n), all(cells(:, 2)%mass == 1))
        call check('the other components', all(cells%speed == 7) .and. all(grown%speed == 7) .and. all(grown%wave == 1))
    end subroutine

    subroutine sum_masses(cells)
        type(cell), intent(inout) :: cells(:)
        call gpucoll_allreduce(cells%mass, cells%mass, GPUCOLL_SUM, comm, stat=stat)
    end subroutine

    ! gfortran calls this pointer contiguous.
    subroutine sum_through_pointer(masses)
        real(8), pointer, intent(in) :: masses(:)
        call gpucoll_allreduce(masses, masses, GPUCOLL_SUM, comm, stat=stat)
    end subroutine

    subroutine test_counts
        type :: peer
            integer :: spare = 0, count = 1
            integer(8) :: offset
        end type
        type(peer), allocatable :: peers(:)
        integer :: each(n), spaced(2 * n)
        peers = [(peer(offset=n - i), i = 1, n)]
        call gpucoll_allgatherv(me, each, peers%count, comm, offsets=peers%offset)
        call check('components as counts', all(each == [(n - i, i = 1, n)]))
        spaced = [(1, 0, i = 1, n)]
        call gpucoll_allgatherv(me, each, spaced(::2), comm)
        call check('strided counts', all(each == [(i - 1, i = 1, n)]))
    end subroutine

    subroutine test_refusals
        type(cell), asynchronous, target :: cells(4)
        complex(8), asynchronous, target :: z(4)
        type(cell), allocatable, asynchronous :: grown(:)
        type(cell), save, asynchronous :: kept(100000)
        real(8), asynchronous :: x(8)
        x = 1
        z = 1
        call gpucoll_allreduce(x(:4), cells%mass, GPUCOLL_SUM, comm, request=request, stat=stat, errmsg=message)
        call refused('a component')
        allocate (grown(4))
        call gpucoll_allreduce(x(:4), grown%mass, GPUCOLL_SUM, comm, request=request, stat=stat, errmsg=message)
        call refused('a component of an allocatable')
        call gpucoll_allreduce(kept%mass, kept%mass, GPUCOLL_SUM, comm, request=request, stat=stat, errmsg=message)
        call refused('a component of a static array')
        call gpucoll_allreduce(cells%wave, cells%wave, GPUCOLL_SUM, comm, request=request, stat=stat, errmsg=message)
        call refused('a complex')
        call gpucoll_allreduce(cells%flag, cells%flag, GPUCOLL_LOR, comm, request=request, stat=stat, errmsg=message)
        call refused('a logical')
        call gpucoll_broadcast(cells%name, cells%name, 0, comm, request=request, stat=stat, errmsg=message)
        call refused('a character')
        call gpucoll_scan(x(:4), z%re, GPUCOLL_SUM, comm, request=request, stat=stat, errmsg=message)
        call refused('a real part')
        call gpucoll_recv(x(::2), GPUCOLL_NO_PEER, comm, request=request, stat=stat, errmsg=message)
        call refused('a stride')
        call gpucoll_register(comm, cells%mass, stat=stat, errmsg=message)
        call refused('a component to register')
        call gpucoll_group_start(comm)
        call gpucoll_allreduce(cells%mass, cells%mass, GPUCOLL_SUM, comm, stat=stat)
        call gpucoll_group_end(comm, stat=stat, errmsg=message)
        call refused('a component in a group')
    end subroutine

    ! Each turn of a loop takes the memory of the last turn's temporaries.
    subroutine test_expressions
        integer, allocatable :: x(:), backward(:)
        integer, asynchronous :: sums(500, 3), got(500, 3), one(3)
        type(gpucoll_request) :: requests(3)
        integer :: turn
        x = [(i, i = 1, 500)]
        backward = 501 - x
        do turn = 1, 3
            call gpucoll_allreduce(turn * x, sums(:, turn), GPUCOLL_SUM, comm, request=requests(turn))
        end do
        do turn = 1, 3
            call gpucoll_wait(requests(turn))
        end do
        call check('expressions with requests', all(sums == n * spread(x, 2, 3) * spread([1, 2, 3], 1, 500)))

        call gpucoll_group_start(comm)
        do turn = 1, 3
            call gpucoll_sendrecv((x(cshift(backward, turn))), modulo(me + 1, n), got(:, turn), modulo(me - 1, n), comm)
            call gpucoll_allreduce(10 * turn, one(turn), GPUCOLL_SUM, comm)
        end do
        call gpucoll_group_end(comm, request)
        call gpucoll_wait(request)
        call check('vector subscripts', all([(all(got(:, turn) == cshift(backward, turn)), turn = 1, 3)]))
        call check('scalar expressions', all(one == n * [10, 20, 30]))
    end subroutine

    subroutine test_exact_sums
        real(8), allocatable, asynchronous :: x(:)
        real(8), asynchronous :: sums(3), dots(3), squares
        type(cell), asynchronous :: cells(4)
        integer :: turn
        allocate (x(500), source=1d0)
        call gpucoll_group_start(comm)
        do turn = 1, 3
            call gpucoll_exact_sum(turn * x, sums(turn), comm)
            call gpucoll_exact_dot(turn * x, (turn + 1) * x, dots(turn), comm)
        end do
        call gpucoll_exact_dot(x, x, squares, comm)
        call gpucoll_group_end(comm, request)
        call gpucoll_wait(request)
        call check('exact expressions', all([sums, dots, squares] == 500 * n * [1, 2, 3, 2, 6, 12, 1]))
        call gpucoll_exact_dot(cells%mass, cells%speed, squares, comm, stat=stat)
        call right_or_refused('components as factors', .true., squares == 28 * n, squares == 500 * n)
        call gpucoll_exact_sum(x(:4), cells%mass, comm, request=request, stat=stat, errmsg=message)
        call refused('a component as results')
    end subroutine

    subroutine test_a_chain_of_requests
        integer, asynchronous :: x(1000), y(1000), z(1000)
        type(gpucoll_request) :: first
        x = 1
        y = 0
        call gpucoll_allreduce(x, y, GPUCOLL_SUM, comm, request=first)
        call gpucoll_allreduce(y, z, GPUCOLL_SUM, comm, request=request)
        call gpucoll_wait(first)
        call gpucoll_wait(request)
        call check('a chain', all(z == n * n))
    end subroutine

    subroutine test_variables
        integer, allocatable, asynchronous :: each(:)
        logical, asynchronous :: flags(2)
        allocate (each(-1:n - 2))
        flags = [me == 0, .true.]
        call gpucoll_group_start(comm)
        call gpucoll_allgather(me, each, comm)
        call gpucoll_allreduce(flags, flags, GPUCOLL_LAND, comm)
        call gpucoll_group_end(comm)
        call check('variables', all(each == [(i, i = 0, n - 1)]) .and. all(flags .eqv. [.false., .true.]))
        call check('bounds', lbound(each, 1) == -1)
    end subroutine

    ! These look like gfortran's copies, but for where they are or how they are passed.
    subroutine test_variables_that_start_at_zero
        integer, save, asynchronous :: fixed(0:1)
        integer, allocatable, save, asynchronous :: kept(:)
        integer, allocatable, asynchronous :: in_place(:), section(:)
        allocate (kept(0:1), in_place(0:1), section(0:1))
        in_place = 1
        call gpucoll_group_start(comm)
        call gpucoll_allreduce([1, 1], fixed, GPUCOLL_SUM, comm)
        call gpucoll_allreduce([1, 1], kept, GPUCOLL_SUM, comm)
        call gpucoll_allreduce(in_place, in_place, GPUCOLL_SUM, comm)
        call gpucoll_allreduce([1, 1], section(:), GPUCOLL_SUM, comm)
        call gpucoll_group_end(comm)
        call check('variables that start at 0', all([fixed, kept, in_place, section] == n))
    end subroutine
end program
