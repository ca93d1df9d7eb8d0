@{
    RootModule           = 'Lab.psm1'
    ModuleVersion        = '0.1.0'
    GUID                 = 'fcca1b63-7977-4bd3-9810-141dcc3b93ad'
    Description          = 'Runs lab and returns its results as objects.'
    PowerShellVersion    = '5.1'
    CompatiblePSEditions = @('Desktop', 'Core')
    FormatsToProcess     = @('Lab.Format.ps1xml')
    FunctionsToExport    = @()
    CmdletsToExport      = @()
    AliasesToExport      = @('lab')
}
