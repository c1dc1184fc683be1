//! `spirula._native`: passes calls from the Python package to `spirula::bindings`, with the GIL released.

#[cfg(feature = "extension")]
#[pyo3::pymodule(name = "_native")]
mod native {
    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;
    use spirula::bindings::{self, Failure, Reply};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The JSON value of a reply unless it is null, and its outputs, each of which becomes `bytes`.
    type PythonReply = (Option<String>, Vec<Vec<u8>>);

    fn create_exception(python: Python<'_>, failure: &Failure) -> PyErr {
        let errors = python.import("spirula._errors");
        let exception = errors.and_then(|errors| errors.call_method1("create_exception", (failure.to_json(),)));
        exception.map_or_else(|error| error, PyErr::from_value)
    }

    fn run_detached(
        python: Python<'_>,
        inputs: &[PyBackedBytes],
        work: impl FnOnce(&[&[u8]]) -> Result<Reply, Failure> + Send,
    ) -> PyResult<PythonReply> {
        let inputs: Vec<&[u8]> = inputs.iter().map(AsRef::as_ref).collect();
        let reply = python.detach(|| work(&inputs)).map_err(|failure| create_exception(python, &failure))?;
        Ok(((!reply.value.is_null()).then(|| reply.value.to_string()), reply.outputs))
    }

    #[pyfunction]
    fn call_function(
        python: Python<'_>,
        name: &str,
        options: &str,
        inputs: Vec<PyBackedBytes>,
    ) -> PyResult<PythonReply> {
        run_detached(python, &inputs, |inputs| bindings::call_function(name, options, inputs))
    }

    #[pyclass(frozen)]
    struct Kernel(bindings::Kernel);

    #[pymethods]
    impl Kernel {
        #[new]
        fn new(python: Python<'_>, module: &[u8], options: &str) -> PyResult<Self> {
            let kernel = python.detach(|| bindings::Kernel::new(module, options));
            kernel.map(Kernel).map_err(|failure| create_exception(python, &failure))
        }

        #[getter]
        fn workgroup_size(&self) -> (u32, u32, u32) {
            self.0.workgroup_size().into()
        }

        fn dispatch(&self, python: Python<'_>, options: &str, contents: Vec<PyBackedBytes>) -> PyResult<PythonReply> {
            run_detached(python, &contents, |contents| self.0.dispatch(options, contents))
        }
    }
}
