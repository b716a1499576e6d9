# The schema is the one source of the text about each key. The manual page is made from it.
config_schema = files('sidecard.schema.json')
install_data(config_schema, install_dir: get_option('datadir') / 'sidecard')

config_manual_source = custom_target(
  output: 'sidecard.toml.5.scd',
  input: ['sidecard.toml.5.scd.in', config_schema],
  command: [find_program('render_manual.py'), '@INPUT@'],
  capture: true,
)
custom_target(
  output: 'sidecard.toml.5',
  input: config_manual_source,
  command: find_program('scdoc', native: true),
  feed: true,
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man5',
)
