//! MPI's error classes, and errors that say their cause.

use std::fmt;

/// A value, or the MPI error that prevented it.
pub type Result<T> = std::result::Result<T, Error>;

/// An [`Error`] of the named class, with a formatted cause.
macro_rules! error {
    ($class:ident, $($cause:tt)+) => {
        $crate::Error::new($crate::Class::$class, format_args!($($cause)+))
    };
}

/// Returns an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $class:ident, $($cause:tt)+) => {
        if !$condition {
            return Err(error!($class, $($cause)+));
        }
    };
}

macro_rules! classes {
    ($($variant:ident $name:literal $text:literal,)*) => {
        /// An MPI error class. Its number is the standard ABI's; those of fault tolerance follow them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class { $(#[doc = $text] $variant,)* }

        const CLASSES: &[Class] = &[$(Class::$variant,)*];
        const TEXTS: &[&str] = &[$(concat!("MPI_", $name, ": ", $text),)*];
    };
}

classes! {
    Success "SUCCESS" "no error",
    Buffer "ERR_BUFFER" "invalid buffer",
    Count "ERR_COUNT" "invalid count",
    Type "ERR_TYPE" "invalid datatype",
    Tag "ERR_TAG" "invalid tag",
    Comm "ERR_COMM" "invalid communicator",
    Rank "ERR_RANK" "invalid rank",
    Request "ERR_REQUEST" "invalid request",
    Root "ERR_ROOT" "invalid root",
    Group "ERR_GROUP" "invalid group",
    Op "ERR_OP" "invalid reduction operation",
    Topology "ERR_TOPOLOGY" "invalid topology",
    Dims "ERR_DIMS" "invalid dimensions",
    Arg "ERR_ARG" "invalid argument",
    Unknown "ERR_UNKNOWN" "unknown error",
    Truncate "ERR_TRUNCATE" "message truncated",
    Other "ERR_OTHER" "error of no other class",
    Intern "ERR_INTERN" "internal error",
    Pending "ERR_PENDING" "request still pending",
    InStatus "ERR_IN_STATUS" "the error is in a status",
    Access "ERR_ACCESS" "permission denied",
    Amode "ERR_AMODE" "invalid access mode",
    Assert "ERR_ASSERT" "invalid assertion",
    BadFile "ERR_BAD_FILE" "invalid file name",
    Base "ERR_BASE" "invalid base address",
    Conversion "ERR_CONVERSION" "a conversion function failed",
    Disp "ERR_DISP" "invalid displacement",
    DupDatarep "ERR_DUP_DATAREP" "data representation already registered",
    FileExists "ERR_FILE_EXISTS" "file exists",
    FileInUse "ERR_FILE_IN_USE" "file in use",
    File "ERR_FILE" "invalid file handle",
    InfoKey "ERR_INFO_KEY" "invalid info key",
    InfoNokey "ERR_INFO_NOKEY" "no such info key",
    InfoValue "ERR_INFO_VALUE" "invalid info value",
    Info "ERR_INFO" "invalid info object",
    Io "ERR_IO" "input or output failed",
    Keyval "ERR_KEYVAL" "invalid attribute key",
    Locktype "ERR_LOCKTYPE" "invalid lock type",
    Name "ERR_NAME" "no such service name",
    NoMem "ERR_NO_MEM" "out of memory",
    NotSame "ERR_NOT_SAME" "the processes of a collective call disagree",
    NoSpace "ERR_NO_SPACE" "no space left",
    NoSuchFile "ERR_NO_SUCH_FILE" "no such file",
    Port "ERR_PORT" "invalid port name",
    Quota "ERR_QUOTA" "quota exceeded",
    ReadOnly "ERR_READ_ONLY" "read-only file or file system",
    RmaAttach "ERR_RMA_ATTACH" "memory cannot be attached to the window",
    RmaConflict "ERR_RMA_CONFLICT" "conflicting accesses to a window",
    RmaRange "ERR_RMA_RANGE" "access outside the window",
    RmaShared "ERR_RMA_SHARED" "memory cannot be shared",
    RmaSync "ERR_RMA_SYNC" "wrong synchronization of a window",
    Service "ERR_SERVICE" "invalid service name",
    Size "ERR_SIZE" "invalid size",
    Spawn "ERR_SPAWN" "processes could not be spawned",
    UnsupportedDatarep "ERR_UNSUPPORTED_DATAREP" "unsupported data representation",
    UnsupportedOperation "ERR_UNSUPPORTED_OPERATION" "unsupported operation",
    Win "ERR_WIN" "invalid window",
    RmaFlavor "ERR_RMA_FLAVOR" "wrong kind of window",
    ProcAborted "ERR_PROC_ABORTED" "a peer process aborted",
    ValueTooLarge "ERR_VALUE_TOO_LARGE" "value too large to store",
    Session "ERR_SESSION" "invalid session",
    Errhandler "ERR_ERRHANDLER" "invalid error handler",
    Abi "ERR_ABI" "error in an ABI function",
    ProcFailed "ERR_PROC_FAILED" "a process has failed",
    ProcFailedPending "ERR_PROC_FAILED_PENDING" "a process has failed that the pending receive could match",
    Revoked "ERR_REVOKED" "the communicator has been revoked",
}

impl Class {
    /// The name and meaning of the class with this number, such as `MPI_ERR_TAG: invalid tag`.
    pub fn text(number: i32) -> Option<&'static str> {
        TEXTS.get(usize::try_from(number).ok()?).copied()
    }
}

/// A failed MPI operation: its class, and its cause in words.
#[derive(Clone, Debug)]
pub struct Error(Box<(Class, String)>);

impl Error {
    /// Makes an error whose cause names the offending values.
    #[cold]
    pub fn new(class: Class, cause: impl fmt::Display) -> Self {
        Self(Box::new((class, cause.to_string())))
    }

    /// The error that another process has described.
    pub(crate) fn from_parts(class: u64, cause: String) -> Self {
        let class = CLASSES.get(class as usize).filter(|&&class| class != Class::Success);
        Self::new(class.copied().unwrap_or(Class::Unknown), cause)
    }

    /// For a query about a port: if the port's job has ended, that only means that the port is not
    /// open.
    pub(crate) fn unless_lost(self, class: Class) -> Self {
        if matches!(self.class(), Class::ProcAborted | Class::ProcFailed) {
            Self::new(class, "the port's job does not run")
        } else {
            self
        }
    }

    /// The class that the program sees.
    pub fn class(&self) -> Class {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}
