#include "daemon/base/kernel-version.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "common/base/io.h"

static KernelVersion parse_dotted(const char *text) {
        unsigned parts[3] = { 0 };

        FOREACH_ARRAY(part, parts, ELEMENTSOF(parts)) {
                char *rest;
                *part = (unsigned) strtoul(text, &rest, 10);
                if (*rest != '.')
                        break;
                text = rest + 1;
        }
        return (KernelVersion){ .major = parts[0], .minor = parts[1], .patch = parts[2] };
}

KernelVersion kernel_version_parse(const char *release, const char *version, const char *signature) {
        const char *debian = strstr(version, "Debian ");
        const char *ubuntu = signature ? strrchr(signature, ' ') : NULL;
        KernelVersion nominal = parse_dotted(release);
        KernelVersion upstream = parse_dotted(ubuntu   ? ubuntu + 1
                                              : debian ? debian + strlen("Debian ")
                                                       : release);

        return upstream.major == nominal.major && upstream.minor == nominal.minor ? upstream : nominal;
}

KernelVersion kernel_version_running(void) {
        _cleanup_free_ char *signature = NULL;
        struct utsname names = { 0 };

        (void) uname(&names);
        (void) read_text_file(AT_FDCWD, "/proc/version_signature", KIB, &signature);
        return kernel_version_parse(names.release, names.version, signature);
}

bool kernel_version_has_unsafe_user_reads(KernelVersion version) {
        if (version.major == 5)
                return version.minor >= 19;
        if (version.major != 6 || version.minor > 3)
                return false;
        return !(version.minor == 1 && version.patch >= 36) && !(version.minor == 3 && version.patch >= 10);
}
