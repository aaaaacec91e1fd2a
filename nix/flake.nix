{
  description = "A self-hosted personal AI agent for your messengers and the terminal";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs =
    { self, nixpkgs }:
    let
      eachSystem = make: nixpkgs.lib.genAttrs [ "x86_64-linux" "aarch64-linux" ] (system: make nixpkgs.legacyPackages.${system});
    in
    {
      packages = eachSystem (pkgs: { default = pkgs.callPackage ./package.nix { commit = self.shortRev or ""; }; });
      devShells = eachSystem (pkgs: { default = pkgs.callPackage ./shell.nix { }; });
      nixosModules.default = import ./module.nix;
    };
}
