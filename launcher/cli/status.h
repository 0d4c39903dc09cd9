/* gpurun --status: asks the watchdog of one rank on this host, which asks all the others. */
#ifndef GC_CLI_STATUS_H
#define GC_CLI_STATUS_H

/* Show the job that process `root` started or is a rank of; with 0, each of this user's. Returns the exit code. */
int gc_status_main(int root);

#endif
