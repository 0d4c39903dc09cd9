/* How a case fails. After a CHECK it goes on, so that ranks stay in step; the others end the job. */
#ifndef SUITE_CHECK_H
#define SUITE_CHECK_H

#include <stdbool.h>

#include <gpucoll.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define FAIL(...) fail(__FILE__, __LINE__, __VA_ARGS__)
#define GIVE_UP(...) give_up(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))
#define OK(call) require_ok(call, #call, __FILE__, __LINE__)
/* The call gives `status`, with `word` in the first line of its message. */
#define GIVES(status, word, call) check_error(call, status, word, #call, __FILE__, __LINE__)
#define REFUSED(word, call) GIVES(GPUCOLL_ERR_ARGUMENT, word, call)

__attribute__((format(printf, 3, 4))) void fail(const char *file, int line, const char *format, ...);
__attribute__((format(printf, 3, 4))) _Noreturn void give_up(const char *file, int line, const char *format, ...);
void require_ok(gpucoll_status_t status, const char *call, const char *file, int line);
void check_error(gpucoll_status_t status, gpucoll_status_t expected, const char *word, const char *call,
                 const char *file, int line);

/* Name the case in messages from now on, and end the process if the next does not begin within `seconds`. */
void check_begin(int rank, const char *name, unsigned seconds);
/* Say what the case is doing, for the message if it never ends. */
void check_doing(const char *text);
/* How often the case has failed on this rank. */
int check_failures(void);

void *allocate(size_t bytes);
void sleep_ms(int milliseconds);
double now(void);

#endif
