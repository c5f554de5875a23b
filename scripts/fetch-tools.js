// Fills .tools/ with the real programs that the tests run against.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const folder = join(import.meta.dirname, "../.tools");
const programs = [
  "kube-apiserver",
  "kube-controller-manager",
  "etcd",
  "kubectl",
  "helm",
  "crane",
  "flux",
  "cosign",
];
const packages = [
  "kubernetes-server",
  "kubernetes-client",
  "kubernetes-helm",
  "etcd",
  "crane",
  "flux",
  "cosign",
];

// Any zstd will do, so it is fetched only for a machine that has none.
if (!(process.env.PATH ?? "").split(delimiter).some((path) => existsSync(join(path, "zstd")))) {
  programs.push("zstd");
  packages.push("zstd");
}

const isFilled = () => programs.every((program) => existsSync(join(folder, "bin", program)));

for (const installer of ["micromamba", "mamba", "conda"]) {
  if (isFilled()) break;
  const verb = existsSync(join(folder, "conda-meta")) ? "install" : "create";
  const options = ["--yes", "--quiet", "--prefix", folder, "--override-channels", "--channel", "conda-forge"];
  spawnSync(installer, [verb, ...options, ...packages], { stdio: "inherit" });
}

if (!isFilled()) {
  console.error(
    `Could not fill .tools/ with micromamba, mamba or conda. Tests look on PATH for: ${programs.join(", ")}.`,
  );
}
