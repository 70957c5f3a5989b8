/* The parameters of Export and Report (io.nettraced.Recorder), checked. They come from any client. */
#pragma once

#include "convert/select/selection.h"
#include "convert/write/formats/formats.h"

#define METHOD_EXPORT "Export"
#define METHOD_REPORT "Report"
#define METHOD_GC_STATS "GcStats"
#define METHOD_JIT_STATS "JitStats"
#define METHOD_TIMELINE "Timeline"
#define METHOD_VERIFY "Verify"
#define METHOD_EVENTS "Events"

/* Only between `tracectl diff` and the converter: --focus and --ignore may leave nothing. */
#define MAY_KEEP_NO_STACK_PARAMETER "mayKeepNoStack"

/* It points into the parameters, which must outlive it. */
typedef struct Request {
        Selection selection;
        const OutputFormat *format; /* NULL for a report */
        const WriterType *writer;
        WriterOptions options;
        PatternList names;         /* of events; the options point to them */
        const char *bad_parameter; /* after -EINVAL */
} Request;

/* Returns -EINVAL for a bad parameter, -EOPNOTSUPP for another method. The caller deinits the request,
 * whatever the result. */
int request_init(Request *request, const char *method, const cJSON *parameters, int64_t now_ns, Error *error);
void request_deinit(Request *request);
