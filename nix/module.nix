# Runs the package's own hardened units, so NixOS and Debian behave alike.
{
  config,
  lib,
  pkgs,
  ...
}:

let
  cfg = config.services.llmagent;
  home = "/var/lib/llmagent/.llmagent";
  configFile = (pkgs.formats.yaml { }).generate "llmagent-config.yaml" cfg.settings;

  # Only the core, provisioning, backups and the health check read the config, and so its variables.
  configReader = {
    overrideStrategy = "asDropin";
    path = [
      pkgs.bash
      pkgs.poppler-utils
    ] ++ cfg.extraPackages;
    serviceConfig = lib.optionalAttrs (cfg.environmentFile != null) { EnvironmentFile = cfg.environmentFile; };
  };
in
{
  options.services.llmagent = {
    enable = lib.mkEnableOption "llmagent, a personal AI agent";

    package = lib.mkOption {
      type = lib.types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = "the package in this flake";
      description = "The llmagent package.";
    };

    settings = lib.mkOption {
      type = lib.types.nullOr (pkgs.formats.yaml { }).type;
      default = null;
      example = {
        agents.defaults.model = "deepseek/deepseek-flash";
        channels.telegram.botToken = "\${TELEGRAM_BOT_TOKEN}";
      };
      description = ''
        The content of config.yaml, which is then read-only. Everyone can read the Nix store, so name secrets as
        variables. With null, the file is yours to write with `llmagent init`.
      '';
    };

    environmentFile = lib.mkOption {
      type = lib.types.nullOr lib.types.str;
      default = null;
      example = "/run/secrets/llmagent.env";
      description = ''
        A file, outside the Nix store, with the variables that the config names. Each start copies them into the home's
        .env, for `llmagent doctor` and for backups.
      '';
    };

    extraPackages = lib.mkOption {
      type = lib.types.listOf lib.types.package;
      default = [ pkgs.git ];
      defaultText = "[ pkgs.git ]";
      description = "Programs for `exec`, MCP servers and the browser, such as Chromium.";
    };
  };

  config = lib.mkIf cfg.enable {
    users.groups.llmagent = { };
    users.users.llmagent = {
      isSystemUser = true;
      group = "llmagent";
      home = "/var/lib/llmagent";
      createHome = true;
    };
    environment.systemPackages = [ cfg.package ];

    systemd.packages = [ cfg.package ];
    systemd.targets.llmagent.wantedBy = [ "multi-user.target" ];
    systemd.tmpfiles.rules = [
      "d /var/backups/llmagent 0700 llmagent llmagent"
      "d ${home} 0700 llmagent llmagent"
    ] ++ lib.optional (cfg.settings != null) "L+ ${home}/config.yaml - - - - ${configFile}";
    systemd.services = {
      "llmagent@" = {
        overrideStrategy = "asDropin";
        path = cfg.extraPackages;
      };
      "llmagent@agent-core" = configReader;
      llmagent-backup = configReader;
      llmagent-health = configReader;
      # Every other unit requires this one, and so restarts with it.
      llmagent-provision = configReader // {
        path = configReader.path ++ [ pkgs.gawk ];
        # Only root may read the file itself.
        serviceConfig = lib.optionalAttrs (cfg.environmentFile != null) {
          EnvironmentFile = cfg.environmentFile;
          LoadCredential = "environment:${cfg.environmentFile}";
          ExecStartPre = "${pkgs.bash}/bin/bash ${./copy-environment.sh} %d/environment ${home}/.env";
        };
        restartTriggers = lib.optional (cfg.settings != null) configFile;
        stopIfChanged = false;
      };
    };
  };
}
