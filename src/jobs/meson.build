sources = files(
  'display.cpp',
  'job.cpp',
  'job_main.cpp',
  'report.cpp',
  'tool.cpp',
)
