/* What the page needs to know before it asks for anything. */
#pragma once

#include "common/base/buffer.h"
#include "ctl/view/view.h"

/* The host's name, or that of the first input. */
void about_append_name(const View *view, Buffer *name);

WebReply about_serve(const View *view);
