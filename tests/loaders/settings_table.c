/* Prints the table of docs/settings.md from the one in the code. */
#include <stdio.h>

#include "runtime/base/settings.h"

int main(void)
{
    puts("| variable | default | values | meaning |\n| --- | --- | --- | --- |");
    for (const struct gc_setting *setting = gc_setting_table; setting < gc_setting_table + GC_SETTING_COUNT;
         setting++) {
        const char *quote = *setting->preset ? "`" : "";

        printf("| `%s` | %s%s%s | %s | %s%s |\n", setting->name, quote, *quote ? setting->preset : "unset", quote,
               setting->accepts, setting->help, setting->shared ? " All ranks must agree." : "");
    }
    return 0;
}
