//! Fields, methods and code (JVMS 4.5, 4.6 and 4.7.3).

use super::attributes::{Attribute, Holder};
use super::{Parsed, Parser, duplicate, list, malformed, require, version};
use crate::reader::Reader;
use crate::{Access, Code, Field, Handler, Kind, LocalVariable, Method, MethodDetails, Span, descriptor, tag};

const MAX_PARAMETER_SLOTS: usize = 255;

impl<'a> Parser<'a> {
    pub(super) fn field(&self, reader: &mut Reader<'a>) -> Parsed<Field> {
        let access = self.field_access(reader.u16()?)?;
        let (name, descriptor) = self.field_name_and_type(reader)?;
        let mut field = Field { access, name, descriptor, ..Field::default() };
        let holder = if access.contains(Access::STATIC) { Holder::StaticField } else { Holder::Variable };
        self.attributes(reader, holder, |attribute, body| {
            match attribute {
                Attribute::ConstantValue => field.constant_value = self.constant_value(body.u16()?, descriptor)?,
                Attribute::Signature => field.signature = self.signature(body)?,
                Attribute::Annotations => field.annotations = body.span(),
                Attribute::TypeAnnotations => field.type_annotations = body.span(),
                _ => {}
            }
            Ok(())
        })?;
        Ok(field)
    }

    pub(super) fn field_name_and_type(&self, reader: &mut Reader<'a>) -> Parsed<(u16, u16)> {
        let name = self.index(reader.u16()?, tag::TEXT, "field name")?;
        let descriptor = self.index(reader.u16()?, tag::TEXT, "field signature")?;
        if self.strict {
            self.check_field(self.pool.text(name), self.pool.text(descriptor))?;
        }
        Ok((name, descriptor))
    }

    fn constant_value(&self, index: u16, descriptor: u16) -> Parsed<u16> {
        let descriptor = self.pool.text(descriptor);
        let fits = match self.pool.tag(index) {
            tag::STRING => descriptor == "Ljava/lang/String;",
            tag::INTEGER..=tag::DOUBLE => self.pool.kind_of(index) == Kind::of(descriptor).on_stack(),
            _ => false,
        };
        require!(self, fits, "Inconsistent constant value type");
        Ok(index)
    }

    pub(super) fn method(&self, reader: &mut Reader<'a>) -> Parsed<Method> {
        let bits = reader.u16()?;
        let name = self.index(reader.u16()?, tag::TEXT, "method name")?;
        let descriptor = self.index(reader.u16()?, tag::TEXT, "method signature")?;
        let access = self.method_access(bits, self.pool.text(name))?;
        let (mut method, start) = (Method { access, name, descriptor, ..Method::default() }, reader.span().start);
        let mut max_locals = None;
        self.attributes(reader, Holder::Method, |attribute, body| {
            match attribute {
                Attribute::Code => {
                    method.code = body.span();
                    max_locals = self.strict.then(|| self.code(body)).transpose()?.map(|code| code.max_locals);
                }
                Attribute::Signature => method.signature = self.signature(body)?,
                Attribute::Annotations => method.annotations = body.span(),
                _ if self.strict => self.detail(attribute, body, &mut MethodDetails::default())?,
                _ => {}
            }
            Ok(())
        })?;
        method.attributes = Span { start, end: reader.span().start };
        if self.strict {
            self.check_method_shape(&method, max_locals)?;
        }
        Ok(method)
    }

    pub(super) fn detail(&self, attribute: Attribute, body: &mut Reader<'a>, found: &mut MethodDetails) -> Parsed<()> {
        match attribute {
            Attribute::Exceptions => found.exceptions = self.classes(body, "exception class")?,
            Attribute::MethodParameters => {
                let parameters = (0..body.u8()?).map(|_| Ok((body.u16()?, body.u16()?)));
                found.parameters = Some(parameters.collect::<Parsed<_>>()?);
            }
            Attribute::ParameterAnnotations => found.parameter_annotations = body.span(),
            Attribute::TypeAnnotations => found.type_annotations = body.span(),
            Attribute::AnnotationDefault => found.annotation_default = body.span(),
            _ => {}
        }
        Ok(())
    }

    fn check_method_shape(&self, method: &Method, max_locals: Option<u16>) -> Parsed<()> {
        let (name, descriptor) = (self.pool.text(method.name), self.pool.text(method.descriptor));
        self.check_method(name, descriptor)?;
        require!(self, !self.is_interface || name != "<init>", "Interface cannot have a method named <init>");
        let slots = descriptor::parameter_slots(descriptor) + usize::from(!method.access.contains(Access::STATIC));
        require!(self, slots <= MAX_PARAMETER_SLOTS, "Too many arguments in method signature");
        let problem = match (max_locals, method.access.intersects(Access::NATIVE | Access::ABSTRACT)) {
            (Some(_), true) => "Code attribute in native or abstract methods",
            (None, false) => "Absent Code attribute in method that is not native or abstract",
            (Some(max_locals), _) if slots > max_locals.into() => "Arguments can't fit into locals",
            _ => return Ok(()),
        };
        Err(malformed(problem, self.name))
    }

    pub(super) fn code(&self, reader: &mut Reader<'a>) -> Parsed<Code> {
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        require!(self, (1..=u16::MAX.into()).contains(&length), "Invalid method Code length {length}");
        let bytes = reader.take(length as usize)?.into();
        let handlers = list(reader, |reader| self.handler(reader, length))?;
        let mut code = Code { max_stack, max_locals, bytes, handlers, lines: Vec::new(), attributes: reader.span() };
        let (mut variables, mut generic_variables) = (Vec::new(), Vec::new());
        self.attributes(reader, Holder::Code, |attribute, body| {
            match attribute {
                Attribute::LineNumberTable => {
                    let rows = list(body, |row| {
                        let (bci, line) = (row.u16()?, row.u16()?);
                        require!(self, u32::from(bci) < length, "Invalid pc in LineNumberTable");
                        Ok((bci, line))
                    })?;
                    if code.lines.is_empty() { code.lines = rows } else { code.lines.extend(rows) }
                }
                Attribute::LocalVariableTable if self.strict => {
                    variables.extend(list(body, |row| self.local_variable(row, &code, true))?);
                }
                Attribute::LocalVariableTypeTable if self.strict => {
                    generic_variables.extend(list(body, |row| self.local_variable(row, &code, false))?);
                }
                _ => {}
            }
            Ok(())
        })?;
        if !variables.is_empty() && self.major >= version::JAVA_5 {
            self.check_variable_tables(variables, generic_variables)?;
        }
        Ok(code)
    }

    fn handler(&self, reader: &mut Reader<'a>, length: u32) -> Parsed<Handler> {
        let (start, end, target) = (reader.u16()?, reader.u16()?, reader.u16()?);
        require!(self, start < end && u32::from(end) <= length, "Illegal exception table range");
        require!(self, u32::from(target) < length, "Illegal exception table handler");
        Ok(Handler { start, end, target, catch_type: self.optional_index(reader.u16()?, tag::CLASS, "catch type")? })
    }

    /// Checks one row, and gives what identifies its variable.
    fn local_variable(&self, reader: &mut Reader<'a>, code: &Code, has_descriptor: bool) -> Parsed<[u16; 4]> {
        let LocalVariable { start, length, name, descriptor, slot } = LocalVariable::read(reader)?;
        let size = code.bytes.len();
        require!(self, usize::from(start) < size, "Invalid pc {start} in LocalVariableTable");
        require!(
            self,
            usize::from(start) + usize::from(length) <= size,
            "Invalid length {length} in LocalVariableTable"
        );
        let text = self.pool.text(self.index(name, tag::TEXT, "local variable name")?);
        let descriptor = self.pool.text(self.index(descriptor, tag::TEXT, "local variable signature")?);
        let descriptor = if has_descriptor { descriptor } else { "I" };
        self.check_field(text, descriptor)?;
        let fits = usize::from(slot) + Kind::of(descriptor).slots() <= code.max_locals.into();
        require!(self, fits, "Invalid index {slot} in LocalVariableTable");
        Ok([name, start, length, slot])
    }

    fn check_variable_tables(&self, mut variables: Vec<[u16; 4]>, generic: Vec<[u16; 4]>) -> Parsed<()> {
        for (rows, table) in [(&variables, "LocalVariableTable"), (&generic, "LocalVariableTypeTable")] {
            if let Some(&[name, ..]) = duplicate(rows.iter()) {
                let name = self.pool.text(name);
                return Err(malformed(format_args!("Duplicated {table} attribute entry '{name}'"), self.name));
            }
        }
        variables.sort_unstable();
        for row in &generic {
            let name = self.pool.text(row[0]);
            require!(
                self,
                variables.binary_search(row).is_ok(),
                "LVTT entry for '{name}' does not match any LVT entry"
            );
        }
        Ok(())
    }
}
