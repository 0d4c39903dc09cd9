/*
 * The guard is the launcher's parent, in a session of its own. It ends the launcher and removes the job's files
 * whatever happens to gpurun, even SIGKILL of its whole process group.
 */
#ifndef GC_GUARD_H
#define GC_GUARD_H

#define GC_GUARD_FLAG "--internal-guard"

enum { GC_GUARD_GRACE_MS = 3000 };

/* `words` are gpurun's process id, the scratch folder, the launcher's kind, and its command. Returns the exit code. */
int gc_guard_main(char **words);

#endif
