sources = files(
  'asset_keys.cpp',
  'document.cpp',
  'faults.cpp',
  'field.cpp',
  'import.cpp',
  'keys.cpp',
  'load.cpp',
  'locate.cpp',
  'notation.cpp',
  'server_keys.cpp',
  'sidecar_keys.cpp',
  'start_order.cpp',
  'unit_names.cpp',
  'url.cpp',
  'workbench.cpp',
)
uses = [toml]
