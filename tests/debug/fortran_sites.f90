! The module refuses these calls, so the library does not take their sites.
program sites
    use, intrinsic :: iso_c_binding
    use gpucoll
    implicit none
    interface
        subroutine probe_next_site(comm) bind(c)
            import
            type(c_ptr), value :: comm
        end subroutine
    end interface
    type(gpucoll_comm) :: comm
    type(gpucoll_id) :: id
    real :: x(2) = 0, y(3)
    integer :: i, stat

    call gpucoll_get_id(id)
    call gpucoll_comm_from_id(id, 0, 1, comm)
    do i = 1, 2
        call gpucoll_allreduce(x, y, GPUCOLL_SUM, comm, stat=stat) ! first
        call probe_next_site(comm%handle)
        call gpucoll_allreduce(x, y, GPUCOLL_SUM, comm, stat=stat) ! second
        call probe_next_site(comm%handle)
        call gpucoll_send(y(::2), 0, comm, stat=stat) ! third
        call probe_next_site(comm%handle)
    end do
    call gpucoll_comm_destroy(comm)
end program
