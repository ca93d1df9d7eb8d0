# `lab` is a script and not a function, because only a script's `exit` sets both $LASTEXITCODE and $?.
Set-Alias -Name lab -Value (Join-Path $PSScriptRoot 'Invoke-Lab.ps1')
Export-ModuleMember -Alias lab

. (Join-Path $PSScriptRoot 'Completion.ps1')

# PowerShell asks that completer about `-dif` only for a native program, so while it completes, `lab` is one.
$completer = $function:TabExpansion2
if ($completer) {
    $function:global:TabExpansionBeforeLab = $completer
    $function:global:TabExpansion2 = [scriptblock]::Create('Set-Alias lab lab.exe; TabExpansionBeforeLab @args')
    $ExecutionContext.SessionState.Module.OnRemove = { $function:global:TabExpansion2 = $completer }
}
