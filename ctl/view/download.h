/* A profile of the selection as a file. It is sent while it is written, so a long window needs no room here.
 */
#pragma once

#include "ctl/view/view.h"

/* With `is_change` it is a diff against the base. */
WebReply download_serve(const View *view, const WebRequest *request, bool is_change);

/* { result: [warning] } of the latest download with the name in the argument "file". */
WebReply download_serve_warnings(const WebRequest *request);
