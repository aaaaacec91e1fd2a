{
  lib,
  rustPlatform,
  installShellFiles,
  makeBinaryWrapper,
  nats-server,
  bubblewrap,
  poppler-utils,
  commit ? "",
}:

rustPlatform.buildRustPackage {
  pname = "llmagent";
  inherit ((lib.importTOML ../Cargo.toml).workspace.package) version;
  src = lib.cleanSource ../.;
  cargoLock.lockFile = ../Cargo.lock;
  cargoBuildFlags = [ "--package=llmagent" ];
  buildFeatures = [ "whatsapp" ];
  env.LLMAGENT_COMMIT = commit;
  # The tests start servers, sandboxes and containers, which a build may not.
  doCheck = false;

  nativeBuildInputs = [
    installShellFiles
    makeBinaryWrapper
  ];

  postInstall = ''
    export HOME=$TMPDIR
    $out/bin/llmagent man $out/share/man/man1
    installShellCompletion --cmd llmagent \
      --bash <($out/bin/llmagent completions bash) \
      --zsh <($out/bin/llmagent completions zsh) \
      --fish <($out/bin/llmagent completions fish)
    wrapProgram $out/bin/llmagent --suffix PATH : ${lib.makeBinPath [ nats-server bubblewrap poppler-utils ]}

    mkdir -p $out/lib/systemd
    cp -RL deploy/systemd/system deploy/systemd/user $out/lib/systemd
    find $out/lib/systemd -type f -exec sed -i \
      -e "s|/usr/bin/llmagent|$out/bin/llmagent|" \
      -e "s|/usr/sbin/nats-server|${nats-server}/bin/nats-server|" {} +
  '';

  meta = {
    description = "Self-hosted personal AI agent for your messengers and the terminal";
    license = [
      lib.licenses.mit
      lib.licenses.asl20
    ];
    mainProgram = "llmagent";
    platforms = lib.platforms.linux;
  };
}
