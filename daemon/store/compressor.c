#include "daemon/store/compressor.h"

#include <zstd.h>

/* Stacks share long runs of frames, which a lazy search finds. The quick level takes a third of the time, and
 * a tenth more room. These tables keep either under 3 MiB. */
#define THOROUGH_LEVEL 10
#define QUICK_LEVEL 3
#define WINDOW_LOG 20
#define HASH_LOG 17
#define CHAIN_LOG 16
/* Rows are short. */
#define MIN_MATCH_BYTES 4
#define OUTPUT_BYTES (64 * KIB)

struct Compressor {
        ZSTD_CCtx *context;
        uint8_t output[OUTPUT_BYTES];
};

int compressor_new(Compressor **ret) {
        static const struct {
                ZSTD_cParameter name;
                int value;
        } parameters[] = {
                { ZSTD_c_windowLog, WINDOW_LOG }, { ZSTD_c_hashLog, HASH_LOG },
                { ZSTD_c_chainLog, CHAIN_LOG },   { ZSTD_c_minMatch, MIN_MATCH_BYTES },
                { ZSTD_c_checksumFlag, true },
        };

        _cleanup_free_ Compressor *compressor = malloc(sizeof *compressor);
        if (!compressor || !(compressor->context = ZSTD_createCCtx()))
                return -ENOMEM;

        FOREACH_ARRAY(parameter, parameters, ELEMENTSOF(parameters))
                (void) ZSTD_CCtx_setParameter(compressor->context, parameter->name, parameter->value);
        *ret = TAKE_PTR(compressor);
        return 0;
}

void compressor_free(Compressor *compressor) {
        if (compressor)
                ZSTD_freeCCtx(compressor->context);
        free(compressor);
}

void compressor_reset(Compressor *compressor, Effort effort) {
        (void) ZSTD_CCtx_reset(compressor->context, ZSTD_reset_session_only);
        (void) ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel,
                                      effort == EFFORT_QUICK ? QUICK_LEVEL : THOROUGH_LEVEL);
}

int compressor_pack(Compressor *compressor, Bytes data, bool end_frame, Buffer *out) {
        ZSTD_inBuffer input = { .src = data.data, .size = data.size, .pos = 0 };

        for (size_t unwritten = 1; unwritten > 0;) {
                ZSTD_outBuffer output = { .dst = compressor->output,
                                          .size = sizeof compressor->output,
                                          .pos = 0 };
                unwritten = ZSTD_compressStream2(compressor->context, &output, &input,
                                                 end_frame ? ZSTD_e_end : ZSTD_e_flush);
                if (ZSTD_isError(unwritten))
                        return -ENOMEM;
                buffer_append(out, output.dst, output.pos);
        }
        return buffer_status(out);
}
