/* --settings: each setting's value, and where that came from. */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/info/json.h"
#include "launcher/info/sections.h"

static void show(const struct gc_settings *settings, enum gc_setting_id id, bool json)
{
    const struct gc_setting *setting = &gc_setting_table[id];
    const char *origin = settings->origin[id] == GC_FROM_DEFAULT ? "default" : "environment";
    struct gc_settings scratch = *settings;
    const bool refused = gc_settings_parse(&scratch, id, getenv(setting->name)) != GPUCOLL_OK;
    char value[PATH_MAX];

    gc_settings_format(settings, id, value, sizeof value);
    if (!json) {
        printf("%s=%s (%s)\n", setting->name, value, refused ? "default, as the environment's is refused" : origin);
        printf("    %s\n    Use %s.\n", setting->help, setting->accepts);
        return;
    }
    gc_json_open(setting->name, '{');
    gc_json_text("value", value);
    gc_json_text("origin", origin);
    gc_json_text("default", setting->preset);
    gc_json_text("help", setting->help);
    if (refused)
        gc_json_trouble(gpucoll_last_error());
    gc_json_close('}');
}

void gc_info_settings(const struct gc_settings *settings, bool json)
{
    if (json)
        gc_json_open("settings", '{');
    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++)
        show(settings, id, json);
    if (json)
        gc_json_close('}');
}
