/* How the client fails. Its exit codes differ from those with which a library would end it. */
#ifndef CLIENT_CHECK_H
#define CLIENT_CHECK_H

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { EXIT_LATE = 124, EXIT_WRONG = 125 };

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define NCCL(call) require_nccl(call, #call, __FILE__, __LINE__)

__attribute__((format(printf, 3, 4), noreturn)) void fail_at(const char *file, int line, const char *format, ...);
void require_nccl(int result, const char *call, const char *file, int line);

/* Name what the process is doing, and end it if that takes more than `seconds`. */
void begin_step(const char *name, int seconds);

#endif
