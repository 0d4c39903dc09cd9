/* --settings: each setting's value, and where that came from. */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/info/sections.h"

static void show(const struct gc_settings *settings, enum gc_setting_id id, struct gc_json *json)
{
    const struct gc_setting *setting = &gc_setting_table[id];
    const char *origin = settings->origin[id] == GC_FROM_DEFAULT ? "default" : "environment";
    struct gc_settings tmpdir = *settings;
    const bool refused = gc_settings_parse(&tmpdir, id, getenv(setting->name)) != GPUCOLL_OK;
    char value[PATH_MAX];

    gc_settings_format(settings, id, value, sizeof value);
    if (!json) {
        printf("%s=%s (%s)\n", setting->name, value, refused ? "default, as the environment's is refused" : origin);
        printf("    %s\n    Use %s.\n", setting->help, setting->accepts);
        return;
    }
    gc_json_object(json, setting->name);
    gc_info_write_text(json, "value", value);
    gc_info_write_text(json, "origin", origin);
    gc_info_write_text(json, "default", setting->preset);
    gc_info_write_text(json, "help", setting->help);
    if (refused)
        gc_info_write_error(json, gpucoll_last_error());
    gc_json_end(json);
}

void gc_info_settings(const struct gc_settings *settings, struct gc_json *json)
{
    if (json)
        gc_json_object(json, "settings");
    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++)
        show(settings, id, json);
    if (json)
        gc_json_end(json);
}
