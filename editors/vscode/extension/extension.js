// Tells VS Code how to start `warpgrind --dap`.
const { spawnSync } = require("child_process");
const vscode = require("vscode");

// With no launch.json, F5 debugs the open file.
function resolveDebugConfiguration(folder, configuration) {
  if (configuration.request) return configuration;
  const open = { type: "warpgrind", request: "launch", name: "warpgrind", program: "${file}" };
  return { ...configuration, ...open };
}

function createDebugAdapterDescriptor(session) {
  const command = vscode.workspace.getConfiguration("warpgrind").get("path");
  // VS Code itself would end the session without a word.
  if (spawnSync(command, ["--version"]).error)
    throw new Error(`Cannot run "${command}". Put its full path in the setting warpgrind.path.`);
  const options = session.configuration.options ?? [];
  const cwd = session.workspaceFolder?.uri.fsPath;
  return new vscode.DebugAdapterExecutable(command, ["--dap", ...options], { cwd });
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider("warpgrind", { resolveDebugConfiguration }),
    vscode.debug.registerDebugAdapterDescriptorFactory("warpgrind", { createDebugAdapterDescriptor }),
  );
};
