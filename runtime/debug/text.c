#include "runtime/debug/text.h"

#include <stdint.h>

/* The bytes of the first character, or 0 if it is not fit to print. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t code = text[0] & (0xffU >> length);

    if (text[0] < 0xc0)
        return text[0] >= ' ' && text[0] <= '~';
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

void gc_text_copy(char *to, size_t size, const char *from)
{
    size_t used = 0;

    if (size == 0)
        return;
    while (used + 1 < size && from[used]) {
        const size_t length = printable_length((const unsigned char *)from + used);

        if (used + length >= size)
            break;
        if (length == 0)
            to[used++] = '?';
        memmove(to + used, from + used, length);
        used += length;
    }
    to[used] = '\0';
}
