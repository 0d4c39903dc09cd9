#include "launcher/job/rank_command.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/rank_events.h"

static void add_escaped(struct gc_strings *command, const char *text)
{
    char *word = gc_escape(text);

    gc_strings_add(command, "%s", word);
    free(word);
}

static void add_program(struct gc_strings *command, const struct gc_program *program)
{
    if (program->ranks) {
        add_escaped(command, "-np");
        gc_strings_add(command, "%d", program->ranks);
    }
    if (*program->words && **program->words == '-')
        add_escaped(command, "--");
    for (char **word = program->words; *word; word++)
        add_escaped(command, *word);
}

void gc_rank_command(struct gc_strings *command, const struct gc_rank_role *role, const struct gc_options *options)
{
    gc_strings_add(command, GC_RANK_FLAG);
    gc_strings_add(command, "%s", role->job);
    gc_strings_add(command, "%d", role->launcher);
    gc_strings_add(command, "%d", role->family);
    gc_strings_add(command, "%s", role->is_survey ? "survey" : role->claims_ports ? "claim" : "run");
    add_escaped(command, role->groups);
    add_escaped(command, role->master);
    gc_strings_add(command, "%d", role->port);
    if (options->gpus) {
        add_escaped(command, "--gpus");
        add_escaped(command, options->gpus);
    }
    if (options->gpus_per_rank) {
        add_escaped(command, "--gpus-per-rank");
        gc_strings_add(command, "%d", options->gpus_per_rank);
    }
    if (options->unbound)
        add_escaped(command, "--bind=none");
    if (options->mps)
        add_escaped(command, "--mps");
    if (options->accelerate_mpi)
        add_escaped(command, "--accelerate-mpi");
    if (options->accelerate_nccl)
        add_escaped(command, "--accelerate-nccl");
    if (options->tag_output)
        add_escaped(command, "--tag-output");
    if (options->mpmd)
        add_escaped(command, "--mpmd");
    for (int i = 0; i < options->program_count; i++) {
        if (i > 0)
            add_escaped(command, ":");
        add_program(command, &options->programs[i]);
    }
}

char **gc_rank_command_read(struct gc_rank_role *role, char **words)
{
    int kind = 0, family = 0, port = 0;

    if (!words[0] || strlen(words[0]) != GC_JOB_ID_LENGTH || !gc_parse_count(words[1], &kind) || kind > GC_SPAWNER ||
        !gc_parse_count(words[2], &family) || family > GC_FAMILY_OTHER || !words[3] || !words[4] || !words[5] ||
        !gc_parse_count(words[6], &port)) {
        gc_set_error(GC_RANK_FLAG " is for gpurun's own use.");
        return NULL;
    }
    *role = (struct gc_rank_role){
        .job = words[0],
        .launcher = (enum gc_launcher_kind)kind,
        .family = (enum gc_mpi_family)family,
        .is_survey = strcmp(words[3], "survey") == 0,
        .groups = gc_unescape(words[4]),
        .master = gc_unescape(words[5]),
        .port = port,
        .claims_ports = strcmp(words[3], "claim") == 0,
    };
    for (char **word = words + 7; *word; word++)
        gc_unescape(*word);
    return words + 7;
}
