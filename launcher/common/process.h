/* Children that cannot outlive their parent, for the helper processes that stand between gpurun and a rank. */
#ifndef GC_COMMON_PROCESS_H
#define GC_COMMON_PROCESS_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* How long a program may take to answer a question, such as --version. */
enum { GC_QUERY_LIMIT_MS = 10000 };

struct gc_child {
    int usr2_as; /* the owner may set it: a signal by which our parent means SIGUSR2, and which the child has blocked */
    bool own_group;         /* the owner may set it: the child leads a new process group */
    char *const *variables; /* the owner may set it: each NAME=VALUE, then NULL, on top of our environment */
    pid_t pid;
    pid_t parent;  /* ours, when the child was started */
    int status;    /* from waitpid() */
    bool stopped;  /* we were asked to end it */
    bool orphaned; /* our parent is gone */
};

/* From now on, signals wait for gc_child_wait(), orphaned descendants become our children, and our parent's death is
 * a SIGTERM. Call it before any thread starts. */
void gc_become_subreaper(void);

/*
 * Fork a process that is no descendant of ours, in a session of its own, and return true in it. Of our descriptors it
 * keeps only these two, since a launcher waits for a rank's to close.
 */
bool gc_fork_detached(int kept, int also_kept);

/* Run `argv` with `streams` as its descriptors 0 to 2, where -1 keeps ours. Returns 0, or why exec failed. */
int gc_child_start(struct gc_child *child, char *const argv[], const int streams[3]);

/*
 * Wait until the child has ended. `pass_on` is told of each signal that comes meanwhile, and returns whether that asks
 * us to end. After one that does, the child has `grace_ms` before it is killed.
 */
void gc_child_wait(struct gc_child *child, int grace_ms, bool (*pass_on)(const struct gc_child *, const siginfo_t *));

/* In a subreaper: the next signal, or 0 once gc_now_ms() reaches `deadline`. A deadline of 0 never comes. */
int gc_next_signal(siginfo_t *info, long deadline);

/* Sleep for `ms`, or until a signal asks us to end. */
void gc_sleep_unless_stopped(int ms);

bool gc_signal_ends(int signal);

/* Whether a SIGTERM waits for this subreaper. */
bool gc_is_asked_to_end(void);

/* Whether `pid` is `ancestor`, or below it. */
bool gc_descends_from(pid_t pid, pid_t ancestor);

/* By a signal or a debugger. */
bool gc_is_stopped(pid_t pid);

/* Give a subreaper's descendants `grace_ms` to end, then kill them: all, or only those that stayed in our session. */
void gc_kill_descendants(int grace_ms, bool own_session_only);

/*
 * Run `argv` with `variables`, which may be NULL, and `input`. Returns the first MiB of what it wrote on either stream,
 * or NULL if it could not run.
 */
char *gc_capture(char *const argv[], char *const variables[], const char *input, int limit_ms, int *status);

/* Where PATH has `name`, which may be a path itself, or NULL. The caller frees it. */
char *gc_find_program(const char *name);
char *gc_find_program_in(const char *name, const char *folders);

/* Write all of it, even to a non-blocking descriptor. False leaves the reason in errno. */
bool gc_write_all(int fd, const void *bytes, size_t size);

/* Like pipe2() with O_CLOEXEC, but a raw terminal. The C library writes whole lines to one, so a crash loses none. */
bool gc_open_terminal(int ends[2]);

long gc_now_ms(void);

#endif
