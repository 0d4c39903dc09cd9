program app
    use gpucoll
    implicit none
    type(gpucoll_comm) :: world
    integer :: total

    call gpucoll_init(world)
    call gpucoll_allreduce(10 + gpucoll_rank(world), total, GPUCOLL_SUM, world)
    print '(a, i0)', 'Fortran has ', total
    call gpucoll_finalize()
end program
