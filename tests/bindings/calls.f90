! Each procedure of the module gives what Fortran's own arithmetic does, and each bad argument is named.
program calls
    use, intrinsic :: iso_c_binding
    use gpucoll
    implicit none
    type(gpucoll_comm) :: comm
    integer :: me, n, root, i, stat
    integer, allocatable :: ranks(:)
    character(300) :: message

    call gpucoll_init(comm)
    me = gpucoll_rank(comm)
    n = gpucoll_size(comm)
    root = n - 1
    ranks = [(i, i = 0, n - 1)]

    if (gpucoll_device(comm) < 0) then
        call test_types
        call test_more_types
        call test_sections
        call test_even
        call test_rooted
        call test_scans
        call test_uneven
        call test_exact_types
        call test_exact_fields
        call test_exact_refusals
        call test_empty_expressions
        call test_messages
        call test_requests
        call test_refusals
        call test_ops_need_numbers
        call test_a_refusal_drops_its_group
        call test_dup
        call test_from_id
    end if
    call test_memory
    call test_exact_on_a_stream
    call test_register
    print '(a, i0, 2a)', 'passed with device ', gpucoll_device(comm), ' on ', gpucoll_version()
    if (command_argument_count() > 0) call gpucoll_allgather(me, i, comm)
    call gpucoll_finalize()

contains

    subroutine check(what, ok)
        character(*), intent(in) :: what
        logical, intent(in) :: ok
        if (.not. ok) error stop 'wrong: ' // what
    end subroutine

    subroutine refused(words)
        character(*), intent(in) :: words
        call check(words // ', but ' // trim(message), stat == GPUCOLL_ERR_ARGUMENT .and. index(message, words) > 0)
        message = ''
    end subroutine

    subroutine test_types
        integer(c_int8_t) :: i8
        integer(c_int16_t) :: i16(2)
        integer(c_int64_t) :: i64(2, 2, 2)
        real :: single(1, 2, 1, 2, 1, 2, 3)
        double precision :: double(-1:1, 2)
        character(4) :: words(2)
        call gpucoll_allreduce(int(me - 1, c_int8_t), i8, GPUCOLL_MIN, comm)
        call gpucoll_allreduce(int([me, -300], c_int16_t), i16, GPUCOLL_SUM, comm)
        i64 = 2_c_int64_t**40 + me
        single = me + 0.5
        double = me / 3d0
        words = merge('root', 'leaf', me == root)
        call gpucoll_allreduce(i64, i64, GPUCOLL_MAX, comm)
        call gpucoll_allreduce(single, single, GPUCOLL_SUM, comm)
        call gpucoll_allreduce(double, double, GPUCOLL_MAX, comm)
        call gpucoll_broadcast(words, words, root, comm)
        call check('integers', i8 == -1 .and. all(i16 == [sum(ranks), -300 * n]) .and. all(i64 == 2_c_int64_t**40 + root))
        call check('reals', all(single == sum(ranks + 0.5)) .and. all(double == root / 3d0))
        call check('characters', all(words == 'root'))
        i8 = int(-me, c_int8_t)
        call gpucoll_allreduce(i8, i8, GPUCOLL_MAX, comm, datatype=GPUCOLL_UINT8)
        call check('datatype', i8 == -1)
    end subroutine

    subroutine test_more_types
        complex :: z
        complex(c_double_complex) :: zz
        logical :: flags(2)
        type(gpucoll_float32_index_t) :: f32
        type(gpucoll_float64_index_t) :: f64(2)
        type(gpucoll_int32_index_t) :: i32
        type(gpucoll_int64_index_t) :: i64
        call gpucoll_allreduce(cmplx(me, 1), z, GPUCOLL_PROD, comm)
        call gpucoll_allreduce(cmplx(me, 1, c_double), zz, GPUCOLL_PROD, comm)
        call check('complex', z == product(cmplx(ranks, 1)) .and. zz == z)
        call gpucoll_allreduce([me == 0, .true.], flags, GPUCOLL_LAND, comm)
        call check('logical', .not. flags(1) .and. flags(2))
        f64 = gpucoll_float64_index_t(-me, 10 + me)
        call gpucoll_allreduce(f64, f64, GPUCOLL_MINLOC, comm)
        call gpucoll_allreduce(gpucoll_float32_index_t(-me, me), f32, GPUCOLL_MINLOC, comm)
        call gpucoll_allreduce(gpucoll_int32_index_t(-me, me), i32, GPUCOLL_MINLOC, comm)
        call gpucoll_allreduce(gpucoll_int64_index_t(-me, me), i64, GPUCOLL_MINLOC, comm)
        call check('minloc', all(f64%value == -root) .and. all([f64%index - 10, f32%index, i32%index, i64%index] == root))
    end subroutine

    subroutine test_sections
        integer :: table(3, n), empty(0)
        table = -1
        table(:, me + 1) = me
        call gpucoll_allgather(table(:, me + 1), table, comm)
        call check('allgather in place', all(table == spread(ranks, 1, 3)))
        call gpucoll_allreduce(table(2:3, 1), table(2:3, 2), GPUCOLL_SUM, comm)
        call check('sections', all(table(:, 2) == [1, 0, 0]))
        call gpucoll_allreduce(empty, empty, GPUCOLL_SUM, comm)
    end subroutine

    subroutine test_even
        integer :: one, pair(2)
        call gpucoll_reduce_scatter(ranks + me, one, GPUCOLL_SUM, comm)
        call check('reduce_scatter', one == n * me + sum(ranks))
        call gpucoll_broadcast([me, 7], pair, root, comm)
        call check('broadcast', all(pair == [root, 7]))
        call gpucoll_barrier(comm)
    end subroutine

    subroutine test_rooted
        integer :: one, each(merge(n, 0, me == root)), swapped(n)
        one = -1
        call gpucoll_reduce(me, one, GPUCOLL_SUM, root, comm)
        call check('reduce', one == merge(sum(ranks), -1, me == root))
        call gpucoll_gather(10 * me, each, root, comm)
        if (me == root) call check('gather', all(each == 10 * ranks))
        call gpucoll_scatter(each, one, root, comm)
        call check('scatter', one == 10 * me)
        call gpucoll_alltoall(10 * me + ranks, swapped, comm)
        call check('alltoall', all(swapped == 10 * ranks + me))
    end subroutine

    subroutine test_scans
        integer :: with, without
        without = 0
        call gpucoll_scan(me + 1, with, GPUCOLL_SUM, comm)
        call gpucoll_exscan(me + 1, without, GPUCOLL_SUM, comm)
        call check('scans', with == sum(ranks(:me + 1) + 1) .and. without == with - me - 1)
    end subroutine

    subroutine test_uneven
        integer :: own(me), whole(sum(ranks)), expected(sum(ranks)), backward(n), from_each(me, n), j
        expected = [((i, j = 1, i), i = 0, n - 1)]
        own = me
        call gpucoll_allgatherv(own, whole, ranks, comm)
        call check('allgatherv', all(whole == expected))
        call gpucoll_reduce_scatterv(whole, own, int(ranks, c_size_t), GPUCOLL_SUM, comm)
        call check('reduce_scatterv', all(own == n * me))
        call gpucoll_gatherv(me, backward, 0 * ranks + 1, root, comm, offsets=root - ranks)
        if (me == root) call check('gatherv', all(backward == root - ranks))
        call gpucoll_scatterv(whole, own, ranks, root, comm)
        call check('scatterv', all(own == me))
        call gpucoll_alltoallv(whole + 10 * me, from_each, ranks, 0 * ranks + me, comm)
        call check('alltoallv', all(from_each == spread(me + 10 * ranks, 1, me)))

        call gpucoll_allgatherv(own, whole, ranks, comm, offsets=ranks + 100, stat=stat, errmsg=message)
        call refused('recv has 3 elements, and needs 104')
        call gpucoll_allgatherv(own, whole, ranks(2:), comm, stat=stat, errmsg=message)
        call refused('an integer for each rank')
        call gpucoll_allgatherv(own, whole, real(ranks), comm, stat=stat, errmsg=message)
        call refused('an integer for each rank')
    end subroutine

    ! A plain sum loses the small terms, and a plain product the last bits.
    subroutine test_exact_types
        real, parameter :: big = 2.0**100, small = 2.0**(-20)
        real(c_double), parameter :: tiny = 2d0**(-40)
        real :: single
        real(c_double) :: double
        complex :: z
        complex(c_double_complex) :: zz
        call gpucoll_exact_sum([big, real(me), -big], single, comm)
        call gpucoll_exact_sum([1d300, dble(me), -1d300], double, comm)
        call check('exact sums', single == sum(ranks) .and. double == sum(ranks))
        call gpucoll_exact_sum([cmplx(big, 1), cmplx(me, big), cmplx(-big, -big)], z, comm)
        call gpucoll_exact_sum([(1d300, 1d0), cmplx(me, 1d300, c_double), (-1d300, -1d300)], zz, comm)
        call check('exact complex sums', z == cmplx(sum(ranks), n) .and. zz == z)
        call gpucoll_exact_dot([1 + small, 1.0], [1 - small, -1.0], single, comm)
        call gpucoll_exact_dot([1 + tiny, 1d0], [1 - tiny, -1d0], double, comm)
        call check('exact dot products', single == -n * small**2 .and. double == -n * tiny**2)
    end subroutine

    ! Rank 0 has no terms.
    subroutine test_exact_fields
        real(c_double) :: x(me, 2, 3), weights(2, 3), table(2, 3), row(3), kept(1, 1, 3), total, one(1), none(0)
        weights = reshape([1, 2, 3, 4, 5, 6], [2, 3])
        x = spread(weights, 1, me)
        call gpucoll_exact_sum(x, table, comm)
        call gpucoll_exact_sum(x, row, comm)
        call gpucoll_exact_sum(x, kept, comm)
        call gpucoll_exact_sum(x, total, comm)
        call gpucoll_exact_sum(x, one, comm)
        call check('fields', all(table == sum(ranks) * weights) .and. all(row == sum(ranks) * [3, 7, 11]))
        call check('one field', total == 21 * sum(ranks) .and. one(1) == total .and. all(kept(1, 1, :) == row))
        call gpucoll_exact_dot(x, x + 1, row, comm)
        call check('fields of a dot product', all(row == sum(ranks) * [8, 32, 72]))
        call gpucoll_exact_sum(none, row, comm)
        call check('no terms', all(row == 0))
        call gpucoll_exact_sum(none, none, comm)
        total = me
        call gpucoll_exact_sum(total, total, comm)
        call gpucoll_exact_sum(weights, weights, comm)
        call check('exact in place', total == sum(ranks) .and. weights(2, 3) == 6 * n)
    end subroutine

    subroutine test_exact_refusals
        real :: x(4, 2), y(2, 4), sums(4), total
        x = 1
        y = 1
        call gpucoll_exact_sum(x, sums, comm, stat=stat, errmsg=message)
        call refused('gpucoll_exact_sum: values has shape [4, 2] and results has shape [4]')
        call gpucoll_exact_sum(x(:, 1), sums(:2), comm, stat=stat, errmsg=message)
        call refused('Pass values(count, fields) and results(fields)')
        call gpucoll_exact_sum(sums, y, comm, stat=stat, errmsg=message)
        call refused('results has shape [2, 4]')
        call gpucoll_exact_sum(x, sums(:0), comm, stat=stat, errmsg=message)
        call refused('results has shape [0]')
        call gpucoll_exact_sum(x(2:3, :), total, comm, stat=stat, errmsg=message)
        call refused('values is not contiguous')
        call gpucoll_exact_sum(x, sums(::2), comm, stat=stat, errmsg=message)
        call refused('results is not contiguous')
        call gpucoll_exact_dot(x, y, total, comm, stat=stat, errmsg=message)
        call refused('x has shape [4, 2] and y has shape [2, 4]')
        call gpucoll_exact_dot(x(:0, 1), x(:, 1), total, comm, stat=stat, errmsg=message)
        call refused('one shape')
        call gpucoll_exact_dot(x(:, 1), y(1, :), total, comm, stat=stat, errmsg=message)
        call refused('y is not contiguous')
        call gpucoll_exact_sum((x(2:3, :)), total, comm)
        call check('a copy of a section', total == 4 * n)
    end subroutine

    ! Only the last rank has elements. gfortran passes the others' expressions as it does assumed-size arrays.
    subroutine test_empty_expressions
        type :: cell_t
            real :: mass, other
        end type
        type(cell_t), target :: cells(3)
        real, pointer :: masses(:)
        real :: x(4, 3), total, gathered(3)
        integer :: kept, i
        x = 2
        cells = cell_t(1, 100)
        kept = merge(3, 0, me == n - 1)
        call gpucoll_exact_sum(pack(x, kept > 0), total, comm)
        call check('a packed array', total == 24)
        call gpucoll_exact_dot((x(2:3, :kept)), 2 * x(2:3, :kept), total, comm)
        call check('the interior of an array', total == 48)
        call gpucoll_exact_sum(x(:, 2:kept), total, comm)
        call check('a section that ends well before its start', total == 16)
        call gpucoll_gatherv(2 * x(:kept, 1), gathered, [(merge(3, 0, i == n), i = 1, n)], 0, comm)
        if (me == 0) call check('an empty expression as send', all(gathered == 4))
        masses => cells%mass
        call gpucoll_exact_sum(masses, total, comm, stat=stat)
        call check('a pointer to a component', stat == GPUCOLL_ERR_ARGUMENT .or. total == 3 * n)
    end subroutine

    subroutine test_messages
        integer, asynchronous :: got, sent
        type(gpucoll_request) :: request
        call gpucoll_sendrecv(me, modulo(me + 1, n), got, modulo(me - 1, n), comm)
        call check('sendrecv', got == modulo(me - 1, n))
        got = -1
        sent = me
        call gpucoll_group_start(comm)
        call gpucoll_recv(got, merge(me - 1, GPUCOLL_NO_PEER, me > 0), comm)
        call gpucoll_send(sent, merge(me + 1, GPUCOLL_NO_PEER, me < root), comm)
        call gpucoll_group_end(comm, request)
        call gpucoll_wait(request)
        call check('group', got == me - 1)
    end subroutine

    subroutine test_requests
        real, asynchronous :: x(1000), y(1000)
        type(gpucoll_request) :: first, second
        logical :: done
        x = 1
        y = 2
        call gpucoll_allreduce(x, x, GPUCOLL_SUM, comm, request=first)
        call gpucoll_allreduce(y, y, GPUCOLL_SUM, comm, GPUCOLL_HOST, second)
        call gpucoll_wait(first)
        done = .false.
        do while (.not. done)
            call gpucoll_test(second, done)
        end do
        call check('requests', all(x == n) .and. all(y == 2 * n) .and. .not. c_associated(second%handle))
    end subroutine

    subroutine test_refusals
        real :: x(4, 4)
        type(gpucoll_comm) :: never_made
        x = 1
        call gpucoll_allreduce(x(:, 1), x(2, :), GPUCOLL_SUM, comm, stat=stat, errmsg=message)
        call refused('gpucoll_allreduce: recv is not contiguous')
        call gpucoll_allreduce(x(4:1:-1, 1), x(:, 2), GPUCOLL_SUM, comm, stat=stat, errmsg=message)
        call refused('send is not contiguous')
        call gpucoll_allreduce(x(:, 1), x(:3, 2), GPUCOLL_SUM, comm, stat=stat, errmsg=message)
        call refused('recv has 3 elements, and needs 4')
        call gpucoll_allreduce(x(:3, 1), x(:3, 1), GPUCOLL_SUM, comm, datatype=GPUCOLL_INT64, stat=stat, errmsg=message)
        call refused('whole elements')
        call gpucoll_broadcast(x, x, n, comm, stat=stat, errmsg=message)
        call refused('root')
        call gpucoll_allgather(x, x, never_made, stat=stat, errmsg=message)
        call refused('comm')
        call pass_assumed_size(x)
        call refused('assumed-size')
        call gpucoll_allreduce(x, x, GPUCOLL_SUM, comm, stat=stat)
        call check('a call after refusals', stat == GPUCOLL_OK .and. all(x == n))
    end subroutine

    subroutine test_ops_need_numbers
        logical :: flag
        character :: letter
        flag = .true.
        letter = achar(65 + me)
        call gpucoll_allreduce(flag, flag, GPUCOLL_SUM, comm, stat=stat, errmsg=message)
        call refused('op does not apply to a logical')
        call gpucoll_scan(letter, letter, GPUCOLL_MAX, comm, stat=stat, errmsg=message)
        call refused('no op applies to a character')
        call gpucoll_allreduce(letter, letter, GPUCOLL_MAX, comm, datatype=GPUCOLL_UINT8)
        call check('characters as numbers', letter == achar(65 + root))
    end subroutine

    subroutine test_a_refusal_drops_its_group
        real, asynchronous :: x(4, 4), y
        x = 1
        y = 1
        call gpucoll_group_start(comm)
        call gpucoll_allreduce(y, y, GPUCOLL_SUM, comm)
        call gpucoll_allreduce(x(1, :), x(1, :), GPUCOLL_SUM, comm, stat=stat)
        call gpucoll_group_end(comm, stat=stat, errmsg=message)
        call refused('send is not contiguous')
        call check('a dropped group', y == 1)
    end subroutine

    subroutine pass_assumed_size(x)
        real :: x(4, *)
        call gpucoll_allreduce(x, x, GPUCOLL_SUM, comm, stat=stat, errmsg=message)
    end subroutine

    subroutine test_dup
        type(gpucoll_comm) :: twin
        call gpucoll_comm_dup(comm, twin)
        call gpucoll_comm_set_name(twin, 'twin  ')
        block
            character(:), allocatable :: route, other
            integer :: refusal
            call gpucoll_comm_route_for(twin, 'alltoall', 100_c_size_t, GPUCOLL_FLOAT64, GPUCOLL_SUM, route)
            call gpucoll_comm_route_for(twin, 'all', 1_c_size_t, GPUCOLL_FLOAT64, GPUCOLL_SUM, other, stat=refusal)
            call check('route', route == 'shm' .and. other == '' .and. refusal == GPUCOLL_ERR_ARGUMENT)
        end block
        call check('dup', gpucoll_rank(twin) == me .and. gpucoll_comm_name(twin) // '.' == 'twin.')
        call gpucoll_comm_destroy(twin)
    end subroutine

    subroutine test_from_id
        type(gpucoll_id) :: id
        type(gpucoll_comm) :: reversed
        integer :: total
        if (me == 0) call gpucoll_get_id(id)
        call gpucoll_broadcast(id%bytes, id%bytes, 0, comm)
        call gpucoll_comm_from_id(id, n, n, reversed, stat=stat, errmsg=message)
        call refused('has no rank')
        call gpucoll_comm_from_id(id, root - me, n, reversed, name='reversed', on_fault=GPUCOLL_ON_FAULT_RETURN)
        call gpucoll_allreduce(me, total, GPUCOLL_SUM, reversed)
        call check('from_id', gpucoll_rank(reversed) == root - me .and. total == sum(ranks))
        call gpucoll_comm_status(reversed)
        call gpucoll_barrier(comm)
        call gpucoll_comm_abort(reversed)
        call gpucoll_comm_status(reversed, stat=stat)
        call check('abort', stat /= GPUCOLL_OK)
        call gpucoll_comm_destroy(reversed, stat=stat)
    end subroutine

    ! On the GPU if there is one.
    subroutine test_memory
        real(c_double) :: x(5, 2)
        real(c_double), pointer :: array(:, :)
        type(c_ptr) :: buffer
        type(gpucoll_request) :: request
        x = me
        call gpucoll_comm_prepare(comm)
        call gpucoll_alloc(comm, c_sizeof(x), buffer)
        call c_f_pointer(buffer, array, shape(x))
        call gpucoll_copy(comm, array, x, GPUCOLL_DEFAULT_STREAM)
        call gpucoll_allreduce(array(:, 2), array(:, 2), GPUCOLL_SUM, comm, GPUCOLL_DEFAULT_STREAM, request)
        call gpucoll_stream_wait(request, GPUCOLL_DEFAULT_STREAM)
        call gpucoll_copy(comm, x, array, GPUCOLL_DEFAULT_STREAM)
        call gpucoll_sync(comm, GPUCOLL_DEFAULT_STREAM)
        call check('memory', all(x(:, 1) == me) .and. all(x(:, 2) == sum(ranks)))
        call gpucoll_free(comm, buffer)
    end subroutine

    subroutine test_exact_on_a_stream
        real(c_double) :: x(3, 4)
        real(c_double), pointer :: array(:, :)
        type(c_ptr) :: buffer
        type(gpucoll_request) :: request
        x = reshape([1d300, dble(me), -1d300, 1d0, 2d0, 1d0, (-1d0, i = 1, 6)], shape(x))
        call gpucoll_alloc(comm, c_sizeof(x), buffer)
        call c_f_pointer(buffer, array, shape(x))
        call gpucoll_copy(comm, array, x, GPUCOLL_DEFAULT_STREAM)
        call gpucoll_exact_sum(array(:, :2), array(:2, 3), comm, GPUCOLL_DEFAULT_STREAM)
        call gpucoll_exact_dot(array(:, 1), array(:, 2), array(3, 3), comm, GPUCOLL_DEFAULT_STREAM, request)
        call gpucoll_stream_wait(request, GPUCOLL_DEFAULT_STREAM)
        call gpucoll_copy(comm, x, array, GPUCOLL_DEFAULT_STREAM)
        call check('exact on a stream', all(x(:, 3) == [sum(ranks), 4 * n, 2 * sum(ranks)]) .and. all(x(:, 4) == -1))
        call gpucoll_free(comm, buffer)
    end subroutine

    subroutine test_register
        real, target :: x(100)
        x = 1
        call gpucoll_register(comm, x)
        call gpucoll_allreduce(x, x, GPUCOLL_SUM, comm)
        call gpucoll_deregister(comm, x)
        call check('register', all(x == n))
    end subroutine
end program
