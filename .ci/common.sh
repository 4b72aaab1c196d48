# Functions that several of these scripts use.

# Runs `apt-get install` with these packages.
install_packages() {
  local as_root
  as_root=$([[ $EUID == 0 ]] || echo sudo)
  $as_root apt-get update -q
  $as_root apt-get install -qy "$@"
}

# Slint links fontconfig, and both it and iced lay text out with the system's fonts.
install_fonts() {
  if ! pkg-config --exists fontconfig || ! compgen -G '/usr/share/fonts/*/dejavu*' >/dev/null; then
    install_packages pkg-config libfontconfig-dev fonts-dejavu-core
  fi
}

# Serves a folder on loopback. It sets `url`, and `server` to the process that the caller must kill.
serve() {
  local port
  exec 3< <(exec python3 -u -m http.server --bind 127.0.0.1 --directory "$1" 0 2>/dev/null)
  server=$!
  read -r _ _ _ _ _ port _ <&3
  url=http://127.0.0.1:$port/
}
