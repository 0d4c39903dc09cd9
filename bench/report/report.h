/* What all kinds of run print before and after their results, in text and in JSON. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "bench/common/collectives.h"

#define BENCH_TIME_FORMAT "%Y-%m-%d %H:%M:%S"

struct bench_date {
    char text[32];
};

/* The local time. */
struct bench_date bench_date(void);

/* A column, with as many of two decimals as fit. */
void bench_print_figure(double value, int width);

/* Collective. The options, the libraries and the devices. */
void bench_report_header(char **arguments);

/* Collective. */
void bench_report_footer(bool has_passed);

/* The JSON keys that say which call a result is of. */
void bench_report_call(const struct bench_call *call);

void bench_report_wrong(void);

/* The route that gpucoll takes, or NULL with the reason in bench_last_error(). */
const char *bench_route(const struct bench_call *call);

/* The route at the call's own size, where a tuning file may give it another. It must have one. */
const char *bench_route_for(const struct bench_call *call);

/* Before a row, print a comment if that differs from *route, which it then becomes. */
void bench_report_change_of_route(const struct bench_call *call, const char **route);

#endif
