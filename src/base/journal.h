#pragma once

#include "base/log.h"

namespace sidecard::log {

// Never waits for journald, as sd_journal_sendv() does once its queue is full. Entries that it cannot take
// now follow from the loop or at the exit, up to a limit beyond which they are only counted.
void send_to_journal(const Fields& fields);

}  // namespace sidecard::log
