module grid
    interface
        subroutine probe_site() bind(c)
        end subroutine
    end interface
contains
    subroutine solve()
        call probe_site() ! solve
    end subroutine
end module

subroutine relax()
    use grid
    call probe_site() ! relax
end subroutine

program heat
    use grid
    call solve()
    call relax()
    call probe_site() ! heat
end program
