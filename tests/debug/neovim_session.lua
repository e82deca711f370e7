-- Debugs the open file, pi.cu, as a user of nvim-dap would, and prints where each stop is.
local dap = require("dap")
local stops = 0
dap.listeners.after.scopes.test = function() stops = stops + 1 end

local function until_stop(action)
  local before = stops
  action()
  assert(vim.wait(200000, function() return stops > before end, 10), "it did not stop")
  local session = dap.session()
  io.write(vim.fn.line("."), " ", session.threads[session.stopped_thread_id].name, "\n")
end

local function typed(command)
  return function() dap.repl.execute(command) end
end

vim.cmd("14")
dap.set_breakpoint("blockIdx.x == 1 && i == 9")
until_stop(function() vim.cmd("DapContinue") end)
until_stop(dap.step_over)
until_stop(dap.step_back)
until_stop(dap.continue)
until_stop(typed("thread 9"))
until_stop(typed("last-write hits[i]"))
dap.terminate()
assert(vim.wait(200000, function() return not dap.session() end, 10), "it did not end")
