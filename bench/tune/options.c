#include "bench/tune/options.h"

#include <getopt.h>
#include <stdio.h>

#include "bench/common/numbers.h"

enum { VERSION = 256, LEAST_MAX_BYTES = 16 << 10 };

const char tune_help[] =
    "Usage: gpurun gpucoll-tune -o FILE [FLAGS]\n"
    "\n"
    "Prove gpucoll's own kernels between the GPUs of this node, race them against NCCL, and write down where they\n"
    "win. Run it on an idle node, with a rank on each GPU. GPUCOLL_TUNING=FILE then uses the result.\n"
    "\n"
    "  -o, --output FILE        the tuning file to write\n"
    "  -e, --maxbytes SIZE      the largest buffer, such as 4M; NCCL keeps all larger calls (256M)\n"
    "  -s, --seconds SECONDS    about how long to take; every size is timed and checked all the same (60)\n"
    "      --version            print the version\n"
    "  -h, --help               print this\n"
    "\n"
    "After a wrong result or a hang, the file switches nothing on. Any other error leaves the file as it was.\n"
    "The exit status is 1 after either, and 2 after a bad command line.\n";

static const char *parse_flag(struct tune_options *options, int key, const char *text)
{
    const char *problem = NULL;
    switch (key) {
    case 'o':
        options->path = text;
        return NULL;
    case 'e':
        problem = bench_parse_size(text, &options->max_bytes);
        return problem || options->max_bytes >= LEAST_MAX_BYTES ? problem : "give at least 16K.";
    case 's':
        return bench_parse_seconds(text, &options->seconds);
    case 'h':
    case VERSION:
        *(key == 'h' ? &options->help : &options->version) = true;
        return NULL;
    default:
        return key == ':' ? "give it a value." : "there is no such flag. See --help.";
    }
}

const char *tune_options_parse(struct tune_options *options, int argc, char **argv)
{
    static const struct option flags[] = {
        {"output", required_argument, NULL, 'o'},  {"maxbytes", required_argument, NULL, 'e'},
        {"seconds", required_argument, NULL, 's'}, {"version", no_argument, NULL, VERSION},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    static char message[512];
    *options = (struct tune_options){.max_bytes = 256 << 20, .seconds = 60};
    for (int key, first = 1; (key = getopt_long(argc, argv, "+:o:e:s:h", flags, NULL)) != -1; first = optind) {
        const char *problem = parse_flag(options, key, optarg);
        bool has_value = optind - first == 2;
        if (problem) {
            snprintf(message, sizeof message, "%.64s%s%.64s: %s", argv[first], has_value ? " " : "",
                     has_value ? optarg : "", problem);
            return message;
        }
    }
    if (optind < argc) {
        snprintf(message, sizeof message, "%.200s is not a flag. Name the file to write with -o.", argv[optind]);
        return message;
    }
    return (options->path && *options->path) || options->help || options->version
               ? NULL
               : "no file is named. Run gpurun gpucoll-tune -o FILE.";
}
