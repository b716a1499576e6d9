# sidecard reads /etc/sidecard whatever the prefix. For other prefixes, tmpfiles.d makes that folder.
if get_option('prefix') / get_option('sysconfdir') == '/etc'
  install_emptydir('/etc/sidecard')
endif
install_data('needrestart.conf', rename: 'sidecard.conf', install_dir: get_option('sysconfdir') / 'needrestart/conf.d')
