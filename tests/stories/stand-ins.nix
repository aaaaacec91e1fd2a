# Evaluates the NixOS module with the real module system, and stand-ins for nixpkgs and the options of NixOS.
{ libPath }:

let
  lib = import (/. + libPath);
  program = name: {
    type = "derivation";
    inherit name;
    outPath = "/stand-in/${name}";
  };
  pkgs = lib.genAttrs [ "bash" "gawk" "git" "nats-server" "bubblewrap" "poppler-utils" "installShellFiles" "makeBinaryWrapper" ] program // {
    inherit lib;
    callPackage = lib.callPackageWith pkgs;
    rustPlatform.buildRustPackage = recipe: recipe // program recipe.pname;
    formats.yaml = _: {
      type = lib.types.attrs;
      generate = name: _: program name;
    };
  };
  nixos.options = lib.genAttrs [ "users" "environment" "systemd" ] (_: lib.mkOption { type = lib.types.attrs; });
  host.services.llmagent = {
    enable = true;
    settings.agents.defaults.model = "deepseek/deepseek-flash";
    environmentFile = "/run/secrets/llmagent.env";
  };
  inherit (lib.evalModules { modules = [ ../../nix/module.nix nixos host ]; specialArgs = { inherit pkgs; }; }) config;
in
{
  inherit (config) users systemd;
  inherit (config.services.llmagent.package) version postInstall;
}
