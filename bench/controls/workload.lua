-- Tables, strings, closures and the collector. Each line that it prints is checked against clang's.
local seed = 7
local function random(limit)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return seed // 65536 % limit
end

local words = {}
for index = 1, 30000 do
  local letters = {}
  for at = 1, 3 + random(9) do letters[at] = string.char(97 + random(26)) end
  words[index] = table.concat(letters)
end
table.sort(words, function(a, b) return a:reverse() < b:reverse() end)
for index = 2, #words do assert(words[index - 1]:reverse() <= words[index]:reverse()) end
local text = table.concat(words, " ")
assert(text:upper():lower() == text)
print("check words", #text, select(2, text:gsub("[aeiou]+%w", "%0")))

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
for _ = 1, 8 do assert(size(tree(13)) == 16383) end

local sieve, primes = {}, 0
for number = 2, 400000 do
  if not sieve[number] then
    primes = primes + 1
    for multiple = number * number, 400000, number do sieve[multiple] = true end
  end
end
assert(primes == 33860)

local squares = coroutine.wrap(function() for n = 1, math.huge do coroutine.yield(n * n) end end)
local total = 0
for _ = 1, 50000 do total = total + string.unpack("<i8", string.pack("<i8", squares())) end
assert(not pcall(error, "expected"))
print("check numbers", primes, total, assert(load(string.dump(function() return 6 * 7 end)))())
