# `lab` is a script and not a function, because only a script's `exit` sets both $LASTEXITCODE and $?.
Set-Alias -Name lab -Value (Join-Path $PSScriptRoot 'Invoke-Lab.ps1')
. (Join-Path $PSScriptRoot 'Completion.ps1')
Export-ModuleMember -Alias lab
