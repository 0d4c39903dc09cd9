#include "launcher/common/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#include <uv.h>

#include "launcher/common/exit_status.h"
#include "launcher/common/strings.h"

enum { SWEEP_LIMIT_MS = 500, CAPTURE_BYTES = 1 << 20 };

static pid_t first_parent;

long gc_now_ms(void)
{
    return (long)(uv_hrtime() / 1000000);
}

bool gc_signal_ends(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

bool gc_is_asked_to_end(void)
{
    sigset_t pending;

    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

static sigset_t kept_signals(void)
{
    static const int signals[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaddset(&set, signals[i]);
    return set;
}

void gc_become_subreaper(void)
{
    const sigset_t set = kept_signals();

    first_parent = getppid();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != first_parent)
        raise(SIGTERM);
}

static bool is_program(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

/* An empty entry of PATH is the working folder if `with_empty`, as it is to execvp(). */
static char *search_path(const char *name, const char *folders, bool with_empty)
{
    if (strchr(name, '/'))
        return is_program(name) ? gc_format("%s", name) : NULL;
    for (const char *folder = folders; folder;) {
        const int length = (int)strcspn(folder, ":");
        char *path = gc_format("%.*s%s/%s", length, folder, length ? "" : ".", name);

        if ((length > 0 || with_empty) && is_program(path))
            return path;
        free(path);
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return NULL;
}

char *gc_find_program(const char *name)
{
    return search_path(name, getenv("PATH"), false);
}

char *gc_find_program_in(const char *name, const char *folders)
{
    return search_path(name, folders, false);
}

/* By a shell's own test: there is a NUL in its first line. */
static bool is_binary(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[128] = "";
    const ssize_t size = read(fd, start, sizeof start - 1);

    close(fd);
    return (ssize_t)strlen(start) < size && !strchr(start, '\n');
}

static void exec_child(const struct gc_child *child, const char *path, char *const argv[], const int streams[3],
                       pid_t parent)
{
    sigset_t mask;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(GC_EXIT_BROKEN);
    for (int fd = 0; fd < 3; fd++)
        if (streams[fd] >= 0)
            dup2(streams[fd], fd);
    if (child->own_group)
        setpgid(0, 0);
    for (char *const *variable = child->variables; variable && *variable; variable++)
        putenv(*variable);
    signal(SIGPIPE, SIG_DFL);
    sigemptyset(&mask);
    if (child->usr2_as)
        sigaddset(&mask, child->usr2_as);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    /* execvp() takes whatever the kernel refuses for a shell script, even a binary for another processor. */
    if (path && execv(path, argv) != 0 && errno == ENOEXEC && is_binary(path))
        errno = ENOEXEC;
    else
        execvp(argv[0], argv);
}

bool gc_fork_detached(int kept, int also_kept)
{
    const int highest = kept > also_kept ? kept : also_kept;
    const pid_t intermediate = fork();
    int null;

    if (intermediate > 0)
        waitpid(intermediate, NULL, 0);
    if (intermediate != 0)
        return false;
    if (fork() != 0)
        _exit(0);
    setsid();
    null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < highest + 256; fd++)
        if (fd <= STDERR_FILENO)
            dup2(null, fd);
        else if (fd != kept && fd != also_kept)
            close(fd);
    return true;
}

int gc_child_start(struct gc_child *child, char *const argv[], const int streams[3])
{
    const pid_t self = getpid();
    char *path;
    int exec_error[2];
    int error = 0;

    if (pipe2(exec_error, O_CLOEXEC) != 0)
        return errno;
    child->parent = first_parent;
    path = search_path(argv[0], getenv("PATH"), true);
    child->pid = fork();
    if (child->pid == 0) {
        exec_child(child, path, argv, streams, self);
        error = errno;
        gc_write_all(exec_error[1], &error, sizeof error);
        _exit(GC_EXIT_NOT_FOUND);
    }
    if (child->pid < 0)
        error = errno;
    free(path);
    close(exec_error[1]);
    if (child->pid > 0 && read(exec_error[0], &error, sizeof error) > 0)
        waitpid(child->pid, NULL, 0);
    close(exec_error[0]);
    return error;
}

int gc_next_signal(siginfo_t *info, long deadline)
{
    const sigset_t set = kept_signals();

    for (;;) {
        const long left = deadline - gc_now_ms();
        const struct timespec span = {.tv_sec = left / 1000, .tv_nsec = left % 1000 * 1000000};

        if (deadline && left <= 0)
            return 0;
        if (sigtimedwait(&set, info, deadline ? &span : NULL) > 0)
            return info->si_signo;
    }
}

static bool reap(struct gc_child *child)
{
    pid_t ended;

    while ((ended = waitpid(-1, &child->status, WNOHANG)) > 0)
        if (ended == child->pid)
            return true;
    return false;
}

void gc_child_wait(struct gc_child *child, int grace_ms, bool (*pass_on)(const struct gc_child *, const siginfo_t *))
{
    long deadline = 0;

    for (;;) {
        siginfo_t info;
        /* Lower numbers come first, so a request to end is seen before the SIGCHLD that it caused. */
        const int signal = gc_next_signal(&info, deadline);

        if (signal == 0) {
            kill(child->pid, SIGKILL);
            deadline = 0;
        } else if (signal == child->usr2_as && info.si_pid == child->parent) {
            kill(getpgrp() == getpid() ? 0 : child->pid, SIGUSR2);
        } else if (signal != SIGCHLD) {
            child->orphaned = getppid() != child->parent;
            if (pass_on(child, &info) && !child->stopped) {
                deadline = gc_now_ms() + grace_ms;
                child->stopped = true;
            }
        } else if (reap(child)) {
            return;
        }
    }
}

void gc_sleep_unless_stopped(int ms)
{
    const long deadline = gc_now_ms() + ms;
    siginfo_t info;

    while (gc_next_signal(&info, deadline) && !gc_signal_ends(info.si_signo))
        continue;
}

struct process_info {
    char state;
    pid_t parent;
};

/* Zero if there is no such process. */
static struct process_info read_process_info(int pid)
{
    char text[512];
    const char *after_name = NULL;
    FILE *file;

    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    file = fopen(text, "re");
    if (file && fgets(text, sizeof text, file))
        after_name = strrchr(text, ')');
    if (file)
        fclose(file);
    if (!after_name)
        return (struct process_info){0};
    return (struct process_info){after_name[strlen(") ")], (pid_t)strtol(after_name + strlen(") S "), NULL, 10)};
}

bool gc_descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = read_process_info(pid).parent;
    return pid > 0;
}

bool gc_is_stopped(pid_t pid)
{
    const char state = read_process_info(pid).state;

    return state == 'T' || state == 't';
}

/* Send `signal` to our children, and return how many there are. */
static int signal_children(int signal, bool own_session_only)
{
    DIR *processes = opendir("/proc");
    int count = 0;
    int pid = 0;

    if (!processes)
        return 0;
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (gc_parse_count(entry->d_name, &pid) && read_process_info(pid).parent == getpid() &&
            (!own_session_only || getsid(pid) == getsid(0)))
            count += kill(pid, signal) == 0;
    closedir(processes);
    return count;
}

void gc_kill_descendants(int grace_ms, bool own_session_only)
{
    const long deadline = gc_now_ms() + grace_ms;

    /* Each child that dies leaves its own children to us. */
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        const long late = gc_now_ms() - deadline;

        if (ended > 0)
            continue;
        if (late > SWEEP_LIMIT_MS || signal_children(late >= 0 ? SIGKILL : 0, own_session_only) == 0)
            return;
        poll(NULL, 0, 10);
    }
}

/* Not a pipe: a daemon that the program leaves behind would hold that open. */
static int memory_file(const char *text)
{
    const int fd = memfd_create("gpurun", MFD_CLOEXEC);

    gc_write_all(fd, text, strlen(text));
    lseek(fd, 0, SEEK_SET);
    return fd;
}

char *gc_capture(char *const argv[], char *const variables[], const char *input, int limit_ms, int *status)
{
    const long deadline = gc_now_ms() + limit_ms;
    const int in = memory_file(input);
    const int out = memory_file("");
    struct gc_child child = {.variables = variables};
    char *text = NULL;

    if (in >= 0 && out >= 0 && gc_child_start(&child, argv, (int[]){in, out, out}) == 0) {
        while (waitpid(child.pid, status, WNOHANG) == 0) {
            if (gc_now_ms() > deadline)
                kill(child.pid, SIGKILL);
            poll(NULL, 0, 1);
        }
        text = gc_check_alloc(calloc(CAPTURE_BYTES + 1, 1));
        if (pread(out, text, CAPTURE_BYTES, 0) < 0)
            text[0] = '\0';
    }
    close(in);
    close(out);
    return text;
}

bool gc_open_terminal(int ends[2])
{
    struct termios mode;

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ends[1] = ends[0] >= 0 && unlockpt(ends[0]) == 0 ? open(ptsname(ends[0]), O_WRONLY | O_NOCTTY | O_CLOEXEC) : -1;
    if (ends[1] < 0 || tcgetattr(ends[1], &mode) != 0) {
        close(ends[0]);
        return false;
    }
    cfmakeraw(&mode);
    tcsetattr(ends[1], TCSANOW, &mode);
    return true;
}

bool gc_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(fd, (const char *)bytes + done, size - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}
