/* zstd's contexts, for use in _cleanup_(). */
#pragma once

#include <zstd.h>

#include "common/base/macro.h"

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)
DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx)
