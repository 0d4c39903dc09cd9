/*
 * The reaper is the launcher's parent, in a session of its own. It ends the launcher and removes the job's files
 * whatever happens to gpurun, even SIGKILL of its whole process group.
 */
#ifndef GC_JOB_REAPER_H
#define GC_JOB_REAPER_H

#define GC_REAPER_FLAG "--internal-reaper"

enum { GC_REAPER_GRACE_MS = 3000 };

/* `words` are gpurun's process id, the temporary folder, the launcher's kind, and its command. Returns the exit code.
 */
int gc_reaper_main(char **words);

#endif
