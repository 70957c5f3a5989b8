#include "common/base/quota.h"

static _Thread_local Quota *imposed;

void quota_impose(Quota *quota) {
        imposed = quota;
}

bool quota_take(size_t bytes) {
        if (!imposed)
                return true;
        if (imposed->was_refused || !imposed->grant(imposed->userdata, bytes)) {
                imposed->was_refused = true;
                return false;
        }
        imposed->taken_bytes += bytes;
        return true;
}

bool quota_take_once(const void *owner, size_t bytes) {
        if (!imposed)
                return true;

        FOREACH_ARRAY(known, imposed->owners, imposed->owner_count)
                if (*known == owner)
                        return true;
        if (!quota_take(bytes))
                return false;
        if (imposed->owner_count < QUOTA_MAX_OWNERS)
                imposed->owners[imposed->owner_count++] = owner;
        return true;
}

void quota_forget_owners(void) {
        if (imposed)
                imposed->owner_count = 0;
}
