sources = files(
  'capture.cpp',
  'execution.cpp',
  'executor.cpp',
  'kernel.cpp',
  'lasting_kernel.cpp',
  'link.cpp',
  'linked_sessions.cpp',
  'local_kernel.cpp',
  'python_program.cpp',
  'sender.cpp',
  'service.cpp',
  'service_messages.cpp',
  'service_submission.cpp',
  'transcript.cpp',
)

subdir('python')
