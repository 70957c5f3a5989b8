/* A frame as we spell it in text: `module!function`, with "?" for what is unknown. */
#pragma once

#include "common/nettrace/stack-codec.h"
#include "convert/read/text/text-scan.h"

static inline Bytes unless_unknown(Bytes name) {
        return scan_before(name, bytes_equal_text(name, "?") ? 0 : name.size);
}

/* False for a name with no module, as other tools write them. */
static inline bool frame_name_split(Bytes name, SourceLine *ret) {
        Bytes module = scan_before(name, scan_find_byte(name, '!')),
              function = scan_from(name, module.size + 1);

        /* C++ has operator!= and operator!(). */
        if (module.size == 0 || function.size == 0 ||
            (scan_ends(module, "operator") && (scan_starts(function, "=") || scan_starts(function, "("))))
                return false;
        ret->module = unless_unknown(module);
        ret->function = unless_unknown(function);
        return true;
}
