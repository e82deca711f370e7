-- Tells nvim-dap how to start `warpgrind --dap`. :DapContinue then debugs the open .cu file.
local dap = require("dap")

dap.adapters.warpgrind = function(start, configuration)
  start({
    type = "executable",
    command = "warpgrind",
    args = vim.list_extend({ "--dap" }, configuration.options or {}),
    -- The launch is answered only when nvcc has finished.
    options = { initialize_timeout_sec = 600 },
  })
end

dap.configurations.cuda = dap.configurations.cuda or {}
table.insert(dap.configurations.cuda, {
  type = "warpgrind",
  request = "launch",
  name = "warpgrind",
  program = "${file}",
})
