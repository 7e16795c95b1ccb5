<%@ page import="java.math.BigInteger" contentType="text/plain; charset=UTF-8" trimDirectiveWhitespaces="true" %>
<%
    BigInteger product = BigInteger.ONE;
    for (int factor = Integer.parseInt(request.getParameter("of")); factor > 1; factor--) {
        product = product.multiply(BigInteger.valueOf(factor));
    }
    Integer visits = (Integer) session.getAttribute("visits");
    session.setAttribute("visits", visits == null ? 1 : visits + 1);
%>
visit ${sessionScope.visits}: ${param.of}! = <%= product %>
