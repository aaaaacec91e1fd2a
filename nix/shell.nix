{ mkShell, pkgs }:

mkShell {
  packages = with pkgs; [
    cargo
    rustc
    clippy
    rustfmt
    nats-server
    bubblewrap
    chromium
    keepassxc
    dovecot
    microsocks
    poppler-utils
    git
    gnumake
    go
    python3
    shellcheck
    sqlite
    util-linux
  ];
}
