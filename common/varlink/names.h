/* The names that the daemon, the converter and tracectl agree on. The interfaces themselves are described in
 * daemon/control/io.nettraced.*.varlink. */
#pragma once

#define DEFAULT_SOCKET_PATH "/run/nettraced/control"

#define RECORDER_INTERFACE "io.nettraced.Recorder"
#define RECORDER_ERROR_FAILED RECORDER_INTERFACE ".Failed"
#define RECORDER_ERROR_NO_SAMPLES RECORDER_INTERFACE ".NoSamples"
#define RECORDER_ERROR_SCOPE_CONFLICT RECORDER_INTERFACE ".ScopeConflict"

/* The converter calls this on the socket that it is started with. */
#define JOB_INTERFACE "io.nettraced.Job"
#define JOB_SOCKET_FD 3

#define VARLINK_SERVICE_INTERFACE "org.varlink.service"
#define VARLINK_ERROR_INTERFACE_NOT_FOUND VARLINK_SERVICE_INTERFACE ".InterfaceNotFound"
#define VARLINK_ERROR_METHOD_NOT_FOUND VARLINK_SERVICE_INTERFACE ".MethodNotFound"
#define VARLINK_ERROR_INVALID_PARAMETER VARLINK_SERVICE_INTERFACE ".InvalidParameter"
#define VARLINK_ERROR_PERMISSION_DENIED VARLINK_SERVICE_INTERFACE ".PermissionDenied"
